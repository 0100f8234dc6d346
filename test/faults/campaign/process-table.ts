// Reads /proc without any of the product's code, so that a mistake there cannot hide itself here.
import { readdirSync, readFileSync } from 'node:fs';

/** Pids are reused, so a process is named by its start time too. */
export interface Identity {
  pid: number;
  born: string;
}

export interface Row extends Identity {
  parent: number;
}

/** Undefined for a process that has ended: gone, a zombie, or so far into its exit that it has no memory left. */
export function rowOf(pid: number): Row | undefined {
  const stat = read(`/proc/${pid}/stat`);
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (!stat || 'ZX'.includes(fields[0]) || fields[20] === '0') return undefined;
  return { pid, born: fields[19], parent: Number(fields[1]) };
}

export function isAlive({ pid, born }: Identity): boolean {
  return rowOf(pid)?.born === born;
}

export function childrenOf(parent: Identity | undefined): Row[] {
  if (!parent || !isAlive(parent)) return [];
  const rows = readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? (rowOf(Number(name)) ?? []) : []));
  return rows.filter((row) => row.parent === parent.pid);
}

export function descendantsOf(parent: Identity | undefined): Row[] {
  return childrenOf(parent).flatMap((child) => [child, ...descendantsOf(child)]);
}

export function commandOf({ pid }: Identity): string {
  return read(`/proc/${pid}/cmdline`).replaceAll('\0', ' ');
}

/** Signals those very processes, never others that now have their pids. */
export function signal(processes: Identity[], name: NodeJS.Signals): void {
  for (const target of processes) {
    try {
      if (isAlive(target)) process.kill(target.pid, name);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
  }
}

function read(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EACCES', 'EPERM'].includes(error.code)) return '';
    throw error;
  }
}
