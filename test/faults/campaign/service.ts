import { setTimeout as sleep } from 'node:timers/promises';
import { launch } from '../../support/stack.js';
import { childrenOf, commandOf, descendantsOf, rowOf, signal, type Identity } from './process-table.js';

const RESTART_DELAY_MS = 500;

/** A server or a worker, started again whenever it ends, as a service manager would. */
export class Service {
  /** Undefined while it is down. */
  process?: Identity;
  ready = false;
  /** Each time that it ended after it was ready, though nobody had harmed it. */
  readonly crashes: string[] = [];
  #running?: ReturnType<typeof launch>;
  #held?: Promise<void>;
  #doomed = false;
  #closed = false;
  readonly #loop: Promise<void>;

  constructor(
    readonly name: string,
    private readonly command: Parameters<typeof launch>,
    private readonly onReady = () => {},
  ) {
    this.#loop = this.#keepRunning();
  }

  get guardians(): Identity[] {
    return childrenOf(this.process).filter((child) => commandOf(child).includes('guardian'));
  }

  /** Call before making it die. It stays down until the function that this gives is called. */
  holdDown(): () => void {
    let release: () => void;
    this.#doomed = true;
    this.#held = new Promise((resolve) => (release = resolve));
    return () => release();
  }

  /** It is ready, and not about to die. */
  get up(): boolean {
    return this.ready && !this.#doomed;
  }

  async close(): Promise<void> {
    this.#closed = true;
    const family = descendantsOf(this.process);
    signal(family, 'SIGCONT');
    await this.#running?.stop();
    await this.#loop;
    signal(family, 'SIGKILL');
  }

  async #keepRunning(): Promise<void> {
    while (!this.#closed) {
      const running = (this.#running = launch(...this.command));
      this.process = rowOf(running.pid);
      running.ready.then(
        () => {
          this.onReady();
          this.ready = true;
        },
        () => undefined,
      );
      const status = await running.exited;
      if (this.up && !this.#closed)
        this.crashes.push(`${this.name} ended by itself, with ${status}, at ${new Date().toISOString()}.`);
      const wasKilled = this.#doomed;
      [this.process, this.ready, this.#doomed] = [undefined, false, false];
      if (!this.#closed) await (wasKilled ? this.#held : sleep(RESTART_DELAY_MS));
    }
  }
}
