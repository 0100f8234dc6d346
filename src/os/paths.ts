import { homedir } from 'node:os';
import { isAbsolute, relative, resolve, sep } from 'node:path';

/** A path as a person typed it in a file of `dir`, where `~` is their home. */
export function absolutePath(dir: string, typed: string, home = homedir()): string {
  return /^~($|[/\\])/.test(typed) ? resolve(home, `.${typed.slice(1)}`) : resolve(dir, typed);
}

/** Whether `path` is `dir` or lies in it, by their names alone. */
export function contains(dir: string, path: string): boolean {
  const way = relative(dir, path);
  return !isAbsolute(way) && way.split(sep)[0] !== '..';
}
