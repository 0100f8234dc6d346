/** Runs `work` on every item, `width` at a time. After a failure it starts no more, and waits for those that run. */
export async function eachAtOnce<T>(
  items: readonly T[],
  width: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const queue = items.values();
  const failures: unknown[] = [];
  const lane = async (): Promise<void> => {
    for (const item of queue) if (failures.length === 0) await work(item).catch((error) => failures.push(error));
  };
  await Promise.all(Array.from({ length: Math.min(width, items.length) }, lane));
  if (failures.length > 0) throw failures[0];
}

/** Work on one key runs in order of arrival, never at once. */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  take<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = this.idle(key).then(work);
    const last: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.#last.get(key) === last && this.#last.delete(key));
    this.#last.set(key, last);
    return result;
  }

  idle(key: string): Promise<unknown> {
    return this.#last.get(key) ?? Promise.resolve();
  }
}
