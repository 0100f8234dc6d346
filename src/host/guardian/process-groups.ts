import type { ChildProcess } from 'node:child_process';
import { isSame, type ProcessInfo } from '../../os/process-identity.js';
import { withDescendants, type Containment } from './containment.js';

export const BEST_EFFORT = 'process groups (best effort)';

/** All that macOS offers. It misses a process that leaves its group and loses its parent between two listings. */
export class ProcessGroups implements Containment {
  readonly method = BEST_EFFORT;
  private readonly groups = new Set<number | undefined>();
  private known: ProcessInfo[] = [];

  constructor(private readonly listAll: () => ProcessInfo[]) {
    setInterval(() => this.list(), 1000).unref();
  }

  track(child: ChildProcess): void {
    if (child.pid) this.groups.add(child.pid);
  }

  list(): ProcessInfo[] {
    if (this.groups.size === 0 && this.known.length === 0) return [];
    const isOurs = (info: ProcessInfo) => this.groups.has(info.group) || this.known.some((old) => isSame(old, info));
    this.known = withDescendants(this.listAll(), isOurs).filter(({ alive }) => alive);
    // The number of a group that has emptied may go to a stranger.
    for (const group of this.groups) if (!this.known.some((info) => info.group === group)) this.groups.delete(group);
    return this.known;
  }

  comesFrom(info: ProcessInfo, childPid: number): boolean {
    return info.group === childPid;
  }

  isGone(): boolean {
    return this.list().length === 0;
  }
}
