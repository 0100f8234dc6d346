import { setImmediate as yieldTurn } from 'node:timers/promises';

const SLICE_MS = 10;

/** Rejects with the signal's reason at once, though the work may go on. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Small files are several times faster through synchronous calls; awaiting this between them lets heartbeats run. */
export function pacer(signal?: AbortSignal): () => Promise<void> {
  let sinceMs = performance.now();
  return async () => {
    if (performance.now() - sinceMs > SLICE_MS) {
      await yieldTurn();
      sinceMs = performance.now();
    }
    signal?.throwIfAborted();
  };
}

/** Starts nothing more after the first failure. */
export async function mapLimited<T, R>(items: T[], limit: number, work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  let failed = false;
  const lane = async (): Promise<void> => {
    for (const [index, item] of queue) {
      if (failed) return;
      results[index] = await work(item);
    }
  };
  await Promise.all(Array.from({ length: limit }, lane)).finally(() => (failed = true));
  return results;
}

/** One at a time for each key. */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  take<T>(key: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(() => {
      signal.throwIfAborted();
      return work();
    });
    const over: Promise<unknown> = result
      .catch(() => undefined)
      .then(() => this.#last.get(key) === over && this.#last.delete(key));
    this.#last.set(key, over);
    return abortable(result, signal);
  }

  async idle(): Promise<void> {
    await Promise.all(this.#last.values());
  }
}
