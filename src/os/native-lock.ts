// The system's own locks, which it frees when their holder dies. Many may hold a shared one, or one an exclusive one.
import { closeSync, constants, fchmodSync, fstatSync, ftruncateSync, openSync, statSync, writeSync } from 'node:fs';
import { dirname, toNamespacedPath } from 'node:path';
import { codeOf } from '../domain/errors.js';
import { bind, errnoName, once } from './native.js';
import { kernel32 } from './native-windows.js';

export interface NativeLock {
  write(content: Buffer): void;
  release(): void;
}

/** Gives undefined when a conflicting lock is held. An exclusive lock creates the file. */
export function lockFile(path: string, kind: 'shared' | 'exclusive'): NativeLock | undefined {
  return (process.platform === 'win32' ? lockByOpening : lockByFlock)(path, kind === 'exclusive');
}

/** Anyone can plant a link or a FIFO in a shared folder, to have us write elsewhere or wait for ever. */
export function openPlainFile(path: string, flags: number): number {
  const fd = openSync(path, flags | constants.O_NOFOLLOW | constants.O_NONBLOCK, 0o644);
  const stats = fstatSync(fd);
  if (stats.isFile() && stats.nlink <= 1) return fd;
  closeSync(fd);
  throw new Error('it is not a plain file with one name');
}

const libc = once(() => bind(null, { flock: 'int flock(int, int)' }));
const [LOCK_SH, LOCK_EX, LOCK_NB, LOCK_UN] = [1, 2, 4, 8];

function lockByFlock(path: string, exclusive: boolean): NativeLock | undefined {
  const fd = exclusive ? openOrCreate(path) : openPlainFile(path, constants.O_RDONLY);
  if (libc().flock(fd, (exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) !== 0) {
    const code = errnoName();
    closeSync(fd);
    if (code === 'EAGAIN' || code === 'EWOULDBLOCK') return undefined;
    throw new Error(`flock failed with ${code}`);
  }
  return {
    write(content) {
      writeSync(fd, content, 0, content.length, 0);
      ftruncateSync(fd, content.length);
    },
    release() {
      // Closing is not enough: a child between fork and exec has a copy of the descriptor.
      libc().flock(fd, LOCK_UN);
      closeSync(fd);
    },
  };
}

/** In a sticky folder Linux refuses O_CREAT on another user's file, so create only what is missing. */
function openOrCreate(path: string): number {
  for (;;) {
    try {
      return openPlainFile(path, constants.O_RDWR);
    } catch (error) {
      if (codeOf(error) === 'EACCES') return openPlainFile(path, constants.O_RDONLY);
      if (codeOf(error) !== 'ENOENT') throw error;
    }
    try {
      // Whoever may create locks in the folder may also leave a note in this one.
      const mode = 0o644 | (statSync(dirname(path)).mode & 0o022);
      const fd = openPlainFile(path, constants.O_RDWR | constants.O_CREAT | constants.O_EXCL);
      fchmodSync(fd, mode);
      return fd;
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    }
  }
}

const [GENERIC_READ, GENERIC_WRITE, SHARE_READ] = [0x8000_0000, 0x4000_0000, 1];
const [OPEN_EXISTING, OPEN_ALWAYS, OPEN_REPARSE_POINT] = [3, 4, 0x20_0000];
const [FILE_NOT_FOUND, PATH_NOT_FOUND, SHARING_VIOLATION] = [2, 3, 32];

/** Sharing only reads shuts out every other writer, and leaves the note readable. */
function lockByOpening(path: string, exclusive: boolean): NativeLock | undefined {
  const api = kernel32();
  const [access, creation] = exclusive ? [GENERIC_WRITE, OPEN_ALWAYS] : [GENERIC_READ, OPEN_EXISTING];
  const handle = api.createFile(toNamespacedPath(path), access, SHARE_READ, null, creation, OPEN_REPARSE_POINT, 0);
  if (handle === -1) {
    const status = api.lastError();
    if (status === SHARING_VIOLATION) return undefined;
    const code = status === FILE_NOT_FOUND || status === PATH_NOT_FOUND ? 'ENOENT' : undefined;
    throw Object.assign(new Error(`opening it failed with Windows error ${status}`), { code });
  }
  return {
    write(content) {
      api.seek(handle, 0, null, 0);
      if (!api.write(handle, content, content.length, Buffer.alloc(4), null) || !api.truncate(handle)) {
        throw new Error(`writing failed with Windows error ${api.lastError()}`);
      }
    },
    release: () => void api.close(handle),
  };
}
