import { setTimeout as sleep } from 'node:timers/promises';
import { retrying } from '../../../src/client/retry.js';
import type { Episode, Order } from './evidence.js';
import type { Lab } from './lab.js';
import { sendOrder } from './orders.js';
import { within } from './within.js';
import type { Job } from './workloads.js';

const STOP_REPEAT_MS = 500;

/** Plays the users: submits jobs through the API, as often as an outage makes that necessary, and waits for them. */
export class Driver {
  readonly episodes: Episode[] = [];
  readonly orders: Order[] = [];
  readonly open = new Set<string>();
  lastEndAt = Date.now();
  readonly #closed = new AbortController();
  #submissions = 0;

  constructor(private readonly lab: Lab) {}

  /** Resolves when the episode has ended, or the driver is closed. */
  async run({ spec, script, stopAfterMs }: Job): Promise<void> {
    const { episodes } = this.lab;
    const { signal } = this.#closed;
    const idempotencyKey = String(this.#submissions++);
    try {
      const { id } = await retrying(() => episodes.submit(spec, { idempotencyKey }), { signal });
      const episode: Episode = { id, script, records: [] };
      this.episodes.push(episode);
      this.open.add(id);
      if (stopAfterMs !== undefined) void this.#stopLater(id, stopAfterMs);
      episode.first = await retrying(() => episodes.wait(id, { signal: AbortSignal.any([signal]) }), { signal });
      this.open.delete(id);
      this.lastEndAt = Date.now();
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  close(): void {
    this.#closed.abort();
    this.open.clear();
  }

  async #stopLater(id: string, afterMs: number): Promise<void> {
    const hasEnded = () => !this.open.has(id);
    const hasBegun = () => this.lab.witness.live.some(({ episode, role }) => episode === id && role === 'scene');
    await within(Infinity, () => hasEnded() || hasBegun(), 50);
    await sleep(afterMs);
    while (!hasEnded()) {
      const { acknowledgedAt } = await sendOrder(this.lab, this.orders, 'stop', id);
      if (acknowledgedAt) return;
      await within(STOP_REPEAT_MS, hasEnded);
    }
  }
}
