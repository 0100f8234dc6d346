import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that lives outside the components. */
export class Shared<T> {
  readonly #listeners = new Set<() => void>();

  constructor(private current: T) {}

  get value(): T {
    return this.current;
  }

  set(value: T): void {
    if (value === this.current) return;
    this.current = value;
    for (const listener of this.#listeners) listener();
  }

  watch(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

export function useShared<T>(shared: Shared<T>): T {
  const [, redraw] = useState({});
  useLayoutEffect(() => shared.watch(() => redraw({})), [shared]);
  return shared.value;
}
