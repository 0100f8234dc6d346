import type { ChildProcess } from 'node:child_process';
import { kernel32, withProcess } from '../../os/native-windows.js';
import { readProcess, type ProcessInfo } from '../../os/process-identity.js';
import type { Containment } from './containment.js';

const [PROCESS_ID_LIST, EXTENDED_LIMITS] = [3, 9];
const [DIE_ON_UNHANDLED_EXCEPTION, KILL_ON_JOB_CLOSE] = [0x400, 0x2000];
const SET_QUOTA_AND_TERMINATE = 0x100 | 0x1;
const [CURRENT_PROCESS, MORE_DATA] = [-1, 234];

/**
 * The guardian joins the job itself, so each descendant is born inside it, and the job allows no breakaway. Only the
 * guardian has a handle: when it dies, Windows kills the rest.
 */
export class JobObject implements Containment {
  readonly method = 'job object';
  private readonly job = kernel32().createJob(null, null);
  /** A nested job for each child, which tells whose an orphan is. */
  private readonly childJobs = new Map<number, number>();
  /** A killed process may leave the job's list before it has let go of its memory and devices. */
  private dying: ProcessInfo[] = [];

  constructor() {
    const api = kernel32();
    const limits = Buffer.alloc(144);
    // Without the second flag, a crash waits for someone to close its dialog.
    limits.writeUInt32LE(KILL_ON_JOB_CLOSE | DIE_ON_UNHANDLED_EXCEPTION, 16);
    const configured = this.job && api.configureJob(this.job, EXTENDED_LIMITS, limits, limits.length);
    if (!configured || !api.assignToJob(this.job, CURRENT_PROCESS)) {
      throw new Error(`Cannot enter a Job Object: Windows error ${api.lastError()}.`);
    }
  }

  track({ pid }: ChildProcess): void {
    if (!pid) return;
    const job = kernel32().createJob(null, null);
    withProcess(pid, SET_QUOTA_AND_TERMINATE, (handle) => kernel32().assignToJob(job, handle));
    const stale = this.childJobs.get(pid);
    if (stale) kernel32().close(stale);
    this.childJobs.set(pid, job);
  }

  list(): ProcessInfo[] {
    const members = pidsIn(this.job).filter((pid) => pid !== process.pid);
    const leaving = this.dying.filter(({ pid, startTime }) => {
      const now = members.includes(pid) ? undefined : readProcess(pid);
      return now?.alive && now.startTime === startTime;
    });
    this.dying = [...members.flatMap((pid) => readProcess(pid) ?? []), ...leaving].filter(({ alive }) => alive);
    return this.dying;
  }

  comesFrom(info: ProcessInfo, childPid: number): boolean {
    const job = this.childJobs.get(childPid);
    return job ? pidsIn(job).includes(info.pid) : false;
  }

  isGone(): boolean {
    if (this.list().length > 0 || pidsIn(this.job).some((pid) => pid !== process.pid)) return false;
    for (const job of this.childJobs.values()) kernel32().close(job);
    this.childJobs.clear();
    return true;
  }
}

function pidsIn(job: number): number[] {
  for (let room = 256; ; room *= 4) {
    const list = Buffer.alloc(8 + 8 * room);
    if (kernel32().queryJob(job, PROCESS_ID_LIST, list, list.length, null)) {
      return Array.from({ length: list.readUInt32LE(4) }, (_, index) => list.readUInt32LE(8 + 8 * index));
    }
    const status = kernel32().lastError();
    if (status !== MORE_DATA) throw new Error(`Cannot list a Job Object's processes: Windows error ${status}.`);
  }
}
