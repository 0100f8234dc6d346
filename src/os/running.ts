import { join } from 'node:path';
import { isLocked, readNote, tryLock, type FileLock } from './lock.js';
import { identify, isRunning, type ProcessIdentity } from './process-identity.js';

/** The processes of a home that `up` starts and `down` ends. */
export type Part = 'server' | 'worker';

const lockOf = (home: string, part: Part): string => join(home, 'locks', `${part}.lock`);

/** Marks this process as the home's server or background worker, unless another is. Death clears the mark. */
export function markRunning(home: string, part: Part): FileLock | undefined {
  const lock = tryLock(lockOf(home, part));
  lock?.setNote(JSON.stringify(identify(process.pid)));
  return lock;
}

export function whoRuns(home: string, part: Part): ProcessIdentity | undefined {
  if (!isLocked(lockOf(home, part))) return undefined;
  try {
    const identity = JSON.parse(readNote(lockOf(home, part)) ?? '') as ProcessIdentity;
    return isRunning(identity) ? identity : undefined;
  } catch {
    // It has taken the lock, and is about to write the note.
    return undefined;
  }
}
