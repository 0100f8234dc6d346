const MAX_TIMER_MS = 2 ** 31 - 1;

/** Rejects with the signal's reason as soon as it aborts. The work itself goes on. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort, { once: true });
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** Like `setTimeout`, which would fire at once for more than 24 days. Returns a function that cancels it. */
export function after(ms: number, action: () => void): () => void {
  let timer: NodeJS.Timeout;
  const arm = (leftMs: number): void => {
    timer = leftMs > MAX_TIMER_MS ? setTimeout(arm, MAX_TIMER_MS, leftMs - MAX_TIMER_MS) : setTimeout(action, leftMs);
  };
  arm(ms);
  return () => clearTimeout(timer);
}

/** Waits, but ends early and quietly when the signal aborts. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const end = (): void => {
      cancel();
      signal.removeEventListener('abort', end);
      resolve();
    };
    const cancel = after(ms, end);
    signal.addEventListener('abort', end);
  });
}

/**
 * Runs work under a signal that aborts with its parent, after `limit.ms` (with `limit.error()`), and when the work
 * ends. `AbortSignal.any` would do, but on Node 20 it leaks under a long-lived parent.
 */
export async function withSignal<T>(
  parent: AbortSignal | undefined,
  limit: { ms: number | null; error: () => Error } | undefined,
  work: (signal: AbortSignal, abort: (reason: Error) => void) => Promise<T>,
): Promise<T> {
  parent?.throwIfAborted();
  const controller = new AbortController();
  const follow = (): void => controller.abort(parent?.reason);
  parent?.addEventListener('abort', follow);
  const cancel =
    limit?.ms === undefined || limit.ms === null ? undefined : after(limit.ms, () => controller.abort(limit.error()));
  try {
    return await work(controller.signal, (reason) => controller.abort(reason));
  } finally {
    cancel?.();
    parent?.removeEventListener('abort', follow);
    controller.abort(FINISHED);
  }
}

const FINISHED = new Error('The work has finished.');
