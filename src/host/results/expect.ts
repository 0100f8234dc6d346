import { opendir, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import picomatch from 'picomatch';
import { expand } from '../../domain/variables.js';
import { isWrittenSince } from './files.js';
import type { Sandbox } from './sandbox.js';

export interface Scope {
  workdir: string;
  variables: Record<string, string | undefined>;
  /** When the scene was launched, in milliseconds since the epoch; 0 accepts a file of any age. */
  since: number;
}

const MAX_ENTRIES = 1_000_000;
const BATCH_SIZE = 500;
const IN_EPISODE_DIR = /^\$(EPISODE_DIR|\{EPISODE_DIR\})[/\\]+/;

/** A glob becomes a regular expression, and `*a*a*a*a*a*b` backtracks like any other. */
const FILTER = `({ expression, names }) => names.filter((name) => expression.test(name))`;

/** Whether the scene wrote a file that the glob matches. A folder stands for the files in it. */
export async function wroteMatch(sandbox: Sandbox, typed: string, scope: Scope): Promise<boolean> {
  const { workdir, variables, since } = scope;
  // The folder's own path may hold brackets or backslashes, so it is kept out of the glob.
  const root = IN_EPISODE_DIR.test(typed) ? expand('$EPISODE_DIR', variables) : workdir;
  const expanded = expand(typed.replace(IN_EPISODE_DIR, ''), variables);
  const glob = (process.platform === 'win32' ? expanded.replaceAll('\\', '/') : expanded).replace(/\/+$/, '');
  const isFresh = async (path: string): Promise<boolean> => {
    const stats = await stat(path).catch(() => undefined);
    return stats !== undefined && stats.isFile() && isWrittenSince(stats, since);
  };

  const literal = resolve(root, glob);
  if (await isFresh(literal)) return true;
  for await (const name of filesUnder(literal, Infinity)) if (await isFresh(join(literal, name))) return true;

  const { base, glob: rest, isGlob } = picomatch.scan(glob, { unescape: true });
  if (!isGlob) return false;
  const folder = resolve(root, base);
  const expression = picomatch.makeRe(rest, { dot: true, windows: false });
  const anyFresh = async (names: string[]): Promise<boolean> => {
    for (const name of await sandbox.run<string[]>(FILTER, { expression, names }, names.join('').length)) {
      if (await isFresh(join(folder, name))) return true;
    }
    return false;
  };
  const batch: string[] = [];
  for await (const name of filesUnder(folder, rest.includes('**') ? Infinity : rest.split('/').length)) {
    if (batch.push(name) === BATCH_SIZE && (await anyFresh(batch.splice(0)))) return true;
  }
  return batch.length > 0 && anyFresh(batch);
}

/** Relative names with forward slashes, shallow ones first. Links to folders are not followed. */
async function* filesUnder(root: string, maxDepth: number): AsyncGenerator<string> {
  const folders = [{ prefix: '', depth: 1 }];
  let entries = 0;
  for (const { prefix, depth } of folders) {
    const listing = await opendir(join(root, prefix), { bufferSize: 256 }).catch(() => []);
    for await (const entry of listing) {
      if (++entries > MAX_ENTRIES) throw new Error(`${root} holds over ${MAX_ENTRIES} files. Name a narrower folder.`);
      if (!entry.isDirectory()) yield prefix + entry.name;
      else if (depth < maxDepth) folders.push({ prefix: `${prefix}${entry.name}/`, depth: depth + 1 });
    }
  }
}
