import { setTimeout as sleep } from 'node:timers/promises';

/** Waits for a condition, and says whether it came. Running out of time is no error here: the checker judges that. */
export async function within(limitMs: number, holds: () => unknown, intervalMs = 20): Promise<boolean> {
  for (const deadline = performance.now() + limitMs; !(await holds()); await sleep(intervalMs)) {
    if (performance.now() > deadline) return false;
  }
  return true;
}
