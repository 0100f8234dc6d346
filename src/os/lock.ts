import { closeSync, constants, mkdirSync, readSync } from 'node:fs';
import { dirname } from 'node:path';
import { codeOf, messageOf } from '../domain/errors.js';
import { lockFile, openPlainFile, type NativeLock } from './native-lock.js';

export interface FileLock {
  /** Repeatable. The file stays: removing it would let two processes lock two files of one name. */
  release(): void;
  /** Tells others who holds it. The note outlasts the lock, until the next one replaces it. */
  setNote(note: string): void;
}

export class LockHeldError extends Error {
  constructor(readonly path: string) {
    super(`Cannot lock ${path}: another process holds it.`);
  }
}

const PROBE_PATIENCE_MS = 2000;
const MAX_NOTE_BYTES = 65_536;

/** Takes an OS lock, which children never inherit and death always frees. Gives undefined when another holds it. */
export function tryLock(path: string): FileLock | undefined {
  try {
    mkdirSync(dirname(path), { recursive: true });
    const giveUpAt = performance.now() + PROBE_PATIENCE_MS;
    do {
      const lock = lockFile(path, 'exclusive');
      if (lock) return held(path, lock);
      if (isLocked(path)) return undefined;
      // Only a probe was in the way. A random pause keeps two takers from probing each other out.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Math.random());
    } while (performance.now() < giveUpAt);
    return undefined;
  } catch (error) {
    const observed = codeOf(error) === 'ELOOP' ? 'it is a symbolic link' : messageOf(error);
    throw new Error(`Cannot lock ${path}: ${observed}. Use a plain file in a local folder that this user may write.`, {
      cause: error,
    });
  }
}

export function isLocked(path: string): boolean {
  try {
    const probe = lockFile(path, 'shared');
    probe?.release();
    return !probe;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return false;
    throw error;
  }
}

/** The latest note, whether or not its writer still holds the lock. */
export function readNote(path: string): string | undefined {
  let fd: number;
  try {
    fd = openPlainFile(path, constants.O_RDONLY);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw new Error(`Cannot read the lock ${path}: ${messageOf(error)}.`, { cause: error });
  }
  try {
    const buffer = Buffer.allocUnsafe(MAX_NOTE_BYTES);
    return buffer.toString('utf8', 0, readSync(fd, buffer)).split('\0', 1)[0] || undefined;
  } finally {
    closeSync(fd);
  }
}

function held(path: string, native: NativeLock): FileLock {
  let lock: NativeLock | undefined = native;
  return {
    release() {
      lock?.release();
      lock = undefined;
    },
    setNote(note) {
      try {
        if (!lock) throw new Error('it was released');
        // The NUL hides the end of a longer note from whoever reads before the file is cut to size.
        lock.write(Buffer.from(`${note}\0`));
      } catch (error) {
        throw new Error(`Cannot leave a note in the lock ${path}: ${messageOf(error)}.`, { cause: error });
      }
    },
  };
}
