import type { ChildProcess } from 'node:child_process';
import type { ProcessInfo } from '../../os/process-identity.js';

/** How one system keeps hold of everything that the guardian starts. */
export interface Containment {
  readonly method: string;
  /** Call for every process that the guardian starts, before the event loop turns. */
  track(child: ChildProcess): void;
  /** The live processes. A thorough listing is slower, and also finds those that left the cgroup. */
  list(thorough?: boolean): ProcessInfo[];
  /** Whether this process is known to come from that child, even if the line of parents is broken. */
  comesFrom(info: ProcessInfo, childPid: number): boolean;
  /** The proof: nothing is left. */
  isGone(): boolean;
}

/** The processes that `isRoot` picks, and their descendants, parents first. */
export function withDescendants(all: ProcessInfo[], isRoot: (info: ProcessInfo) => boolean): ProcessInfo[] {
  const children = new Map<number, ProcessInfo[]>();
  for (const info of all) {
    const siblings = children.get(info.parent);
    if (siblings) siblings.push(info);
    else children.set(info.parent, [info]);
  }
  const found = new Set(all.filter(isRoot));
  for (const parent of found) {
    // Windows goes on naming a dead parent, whose pid a younger process may have now.
    for (const child of children.get(parent.pid) ?? []) if (child.startTime >= parent.startTime) found.add(child);
  }
  return [...found];
}
