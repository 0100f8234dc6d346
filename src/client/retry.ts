import { isTransient, type CallOptions } from './transport.js';

export interface RetryOptions extends CallOptions {
  /** Hears of the first failure of each outage. */
  onDisconnect?: (error: Error) => void;
}

/** Repeats a repeatable call for as long as the server is away. */
export async function retrying<T>(call: () => Promise<T>, { signal, onDisconnect }: RetryOptions): Promise<T> {
  for (let tries = 0; ; tries++) {
    try {
      return await call();
    } catch (error) {
      if (!isTransient(error)) throw error;
      if (tries === 0) onDisconnect?.(error as Error);
      await new Promise((resolve) => setTimeout(resolve, Math.min(1000, 100 * 2 ** tries)));
      signal?.throwIfAborted();
    }
  }
}
