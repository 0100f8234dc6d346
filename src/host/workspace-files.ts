// Paths are bytes here: Node replaces what is not UTF-8 in a name, which then no longer finds its file.
import { constants, type Stats } from 'node:fs';
import { chmod, copyFile, cp, lstat, lutimes, mkdir, open, readdir, readlink, symlink } from 'node:fs/promises';
import { sep } from 'node:path';
import { codeOf } from '../domain/errors.js';

const AT_ONCE = 16;

/** Copies files, folders and links with their modes and times, to a path that does not exist. */
export function copyTree(from: string, to: string, signal: AbortSignal): Promise<void> {
  const [source, target] = [(rest: Buffer) => under(from, rest), (rest: Buffer) => under(to, rest)];
  return walk(from, {
    enter: (rest) => mkdir(target(rest), { mode: 0o700 }),
    async visit(rest, stats) {
      signal.throwIfAborted();
      if (stats.isFile()) await copyFile(source(rest), target(rest), constants.COPYFILE_FICLONE);
      else if (stats.isDirectory()) await chmod(target(rest), stats.mode);
      else if (!stats.isSymbolicLink()) return;
      // Windows has kinds of link, which `cp` tells apart.
      else if (sep === '\\') await cp(String(source(rest)), String(target(rest)), { verbatimSymlinks: true });
      else await symlink(await readlink(source(rest), 'buffer'), target(rest));
      await lutimes(target(rest), stats.atimeMs / 1000, stats.mtimeMs / 1000);
    },
  });
}

/** Makes a tree survive a power cut, as far as it can be opened. */
export function syncTree(root: string): Promise<void> {
  return walk(root, {
    ignores: (error) => ['EACCES', 'EPERM', 'EINVAL', 'ENOENT', 'EBUSY', 'EISDIR'].includes(codeOf(error) ?? ''),
    async visit(rest, stats) {
      if (!stats.isFile() && !stats.isDirectory()) return;
      // Windows flushes only through a handle that may write.
      const handle = await open(under(root, rest), process.platform === 'win32' ? 'r+' : 'r');
      await handle.sync().finally(() => handle.close());
    },
  });
}

interface Visitor {
  /** For a folder, before its contents. */
  enter?: (rest: Buffer) => Promise<unknown>;
  /** For everything, and for a folder after its contents. */
  visit: (rest: Buffer, stats: Stats) => Promise<void>;
  ignores?: (error: unknown) => boolean;
}

/** `rest` is what follows the root in a path. Nothing is still under way once this has settled. */
async function walk(root: string, visitor: Visitor, rest: Buffer = Buffer.alloc(0)): Promise<void> {
  try {
    const stats = await lstat(under(root, rest));
    if (stats.isDirectory()) {
      await visitor.enter?.(rest);
      const folders: Buffer[] = [];
      const names = await readdir(under(root, rest), 'buffer');
      for (let at = 0; at < names.length; at += AT_ONCE) {
        const batch = names.slice(at, at + AT_ONCE).map(async (name) => {
          const child = Buffer.concat([rest, Buffer.from(sep), name]);
          const found = await lstat(under(root, child));
          if (found.isDirectory()) folders.push(child);
          else await visitor.visit(child, found);
        });
        for (const result of await Promise.allSettled(batch)) {
          if (result.status === 'rejected' && !visitor.ignores?.(result.reason)) throw result.reason;
        }
      }
      for (const folder of folders) await walk(root, visitor, folder);
    }
    await visitor.visit(rest, stats);
  } catch (error) {
    if (!visitor.ignores?.(error)) throw error;
  }
}

function under(root: string, rest: Buffer): Buffer {
  return Buffer.concat([Buffer.from(root), rest]);
}
