import { createRequire } from 'node:module';
import type * as Koffi from 'koffi';

/** Loaded at first use, so that importing a module which may need it costs nothing. */
export const koffi = once(() => createRequire(import.meta.url)('koffi') as typeof Koffi);

export function once<T>(make: () => T): () => T {
  let made: { value: T } | undefined;
  return () => (made ??= { value: make() }).value;
}

export type NativeFunction = (...args: (number | string | Buffer | Int32Array | null)[]) => number;

/** Binds C prototypes that return a number. A null library is the running program, with all it has linked. */
export function bind<Name extends string>(
  library: string | null,
  prototypes: Record<Name, string>,
): Record<Name, NativeFunction> {
  const handle = koffi().load(library);
  const entries = Object.entries<string>(prototypes).map(([name, prototype]) => [name, handle.func(prototype)]);
  return Object.fromEntries(entries) as Record<Name, NativeFunction>;
}

/** The name, such as `ECHILD`, of the error that the latest native call set. */
export function errnoName(): string {
  const errno = koffi().errno();
  return Object.entries(koffi().os.errno).find(([, value]) => value === errno)?.[0] ?? `errno ${errno}`;
}
