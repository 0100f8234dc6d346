import type { ModelSpec } from '../../domain/process-spec.js';
import { EpisodeError } from '../../domain/states.js';
import { durationMs, formatDuration, limitMs } from '../../domain/units.js';
import { ProcessError } from '../../domain/verdict.js';
import { withSignal } from '../../os/abort.js';
import { freePort, isPortFree } from '../../os/ports.js';
import type { Child } from '../guardian/cell.js';
import { awaitReady } from './readiness.js';
import { culpritOf, exitError, start, type Role, type Stage } from './stage.js';

/** An episode's model servers: started in parallel except where `after` orders them, and stopped in reverse. */
export class Models {
  readonly #started: { child: Child; after: string[] }[] = [];
  /** For each model that has started and is not ready, what its probe last saw. */
  readonly #awaited = new Map<Child, string>();

  /** `onDeath` hears of a model that ends by itself, whether or not it was ready. */
  constructor(
    private readonly stage: Stage,
    private readonly onDeath: (error: EpisodeError) => void,
  ) {}

  /** Every port is chosen before anything starts, so that setup and models know each other's addresses. */
  async assignPorts(): Promise<void> {
    for (const [name, { port: fixed }] of Object.entries(this.stage.spec.models)) {
      if (fixed !== undefined && !(await isPortFree(fixed))) {
        const what = `Model ${name} needs port ${fixed}, on which another program already listens.`;
        throw new ProcessError('model_startup', what, { process: name });
      }
      const port = fixed ?? (await freePort());
      this.stage.facts.models[name] = { url: `http://127.0.0.1:${port}`, port };
    }
  }

  async start(parent: AbortSignal): Promise<void> {
    const { models, timeouts } = this.stage.spec;
    const overdue = new Error('overdue');
    const limit = { ms: limitMs(timeouts.models), error: () => overdue };
    const readiness = new Map<string, Promise<void>>();
    try {
      await withSignal(parent, limit, async (signal) => {
        const ready = (name: string): Promise<void> => {
          const model = models[name] ?? {};
          const promise =
            readiness.get(name) ??
            Promise.all((model.after ?? []).map(ready)).then(() => this.#start(name, model, signal));
          readiness.set(name, promise);
          return promise;
        };
        await Promise.all(Object.keys(models).map(ready));
      });
    } catch (error) {
      // A model that is just being spawned must be on the list before `stop` reads it.
      await Promise.allSettled(readiness.values());
      const [late] = this.#awaited;
      if (error !== overdue) throw error;
      const within = `within ${formatDuration(limit.ms ?? 0)} (timeouts.models)`;
      if (!late) throw new EpisodeError('model_startup', `The models did not start ${within}.`);
      const what = `Model ${late[0].name} was not ready ${within}: ${late[1]}.`;
      throw new ProcessError('model_startup', what, await culpritOf(this.stage.folders, late[0]));
    }
  }

  /** Each model stops once those that came `after` it are gone. */
  async stop(): Promise<void> {
    const graceMs = durationMs(this.stage.spec.timeouts.stop);
    const stopping: { after: string[]; stopped: Promise<void> }[] = [];
    for (const { child, after } of this.#started.toReversed()) {
      const dependants = stopping.filter((other) => other.after.includes(child.name)).map((other) => other.stopped);
      stopping.push({ after, stopped: Promise.allSettled(dependants).then(() => child.stop(graceMs)) });
    }
    await Promise.allSettled(stopping.map(({ stopped }) => stopped));
  }

  async #start(name: string, process: ModelSpec, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const { stage } = this;
    const port = stage.facts.models[name]?.port ?? 0;
    const role: Role & { process: ModelSpec } = {
      name,
      label: `Model ${name}`,
      reason: 'model_startup',
      process,
      variables: { PORT: String(port) },
    };
    const child = await start(stage, role);
    this.#started.push({ child, after: process.after ?? [] });
    this.#awaited.set(child, 'it was never probed');
    void child.exited.then(async (exit) => {
      if (exit.killed) return;
      const early = this.#awaited.has(child);
      const reason = early ? 'model_startup' : 'model_exited';
      this.onDeath(
        await exitError(stage, { ...role, reason }, child, early ? ' before it was ready' : ' while it was needed'),
      );
    });
    await awaitReady(stage, role, port, signal, (seen) => this.#awaited.set(child, seen));
    this.#awaited.delete(child);
  }
}
