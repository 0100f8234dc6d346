import type { ChildProcess } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { bind, errnoName } from '../../os/native.js';
import { listProcesses, readProcess, type ProcessInfo } from '../../os/process-identity.js';
import { cgroupPids } from './cgroup.js';
import { withDescendants, type Containment } from './containment.js';

const PR_SET_CHILD_SUBREAPER = 36;
const [P_ALL, P_PID] = [0, 1];
const [WNOHANG, WEXITED, WNOWAIT, WALL] = [1, 4, 0x100_0000, 0x4000_0000];
const SI_PID_OFFSET = 16;
const [F_SETFD, FD_CLOEXEC] = [2, 1];

/** Linux hands every orphan to the guardian, so a guardian without children has no descendants at all. */
export class Subreaper implements Containment {
  readonly method: string;
  private readonly libc = bind(null, {
    prctl: 'int prctl(int, unsigned long, unsigned long, unsigned long, unsigned long)',
    waitid: 'int waitid(int, int, void *, int)',
    fcntl: 'int fcntl(int, int, int)',
  });
  private readonly started = new Set<number | undefined>();

  constructor(private readonly cgroup: string | undefined) {
    this.method = cgroup ? 'subreaper and cgroup' : 'subreaper';
    if (this.libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) !== 0) {
      throw new Error(`Cannot become a subreaper: prctl failed with ${errnoName()}. Allow it in the seccomp profile.`);
    }
    // Node would hand on any high descriptor that the worker's own parent left open.
    for (const fd of readdirSync('/proc/self/fd')) if (Number(fd) > 2) this.libc.fcntl(Number(fd), F_SETFD, FD_CLOEXEC);
    process.on('SIGCHLD', () => this.isGone());
  }

  track(child: ChildProcess): void {
    this.started.add(child.pid);
    child.once('exit', () => {
      this.started.delete(child.pid);
      this.isGone();
    });
  }

  list(thorough = false): ProcessInfo[] {
    if (this.isGone()) return [];
    const found =
      this.cgroup && !thorough
        ? cgroupPids(this.cgroup).flatMap((pid) => readProcess(pid) ?? [])
        : withDescendants(listProcesses(), ({ parent }) => parent === process.pid);
    return found.filter(({ pid, alive }) => alive && pid !== process.pid);
  }

  comesFrom(info: ProcessInfo, childPid: number): boolean {
    return info.session === childPid;
  }

  /** Also reaps the orphans. It looks before it reaps, since libuv must collect the exits of its own children. */
  isGone(): boolean {
    const info = Buffer.alloc(128);
    // A bounded batch, so that a fork bomb cannot keep the guardian here.
    for (let reaped = 0; reaped < 1000; reaped++) {
      info.fill(0);
      if (this.libc.waitid(P_ALL, 0, info, WEXITED | WNOHANG | WNOWAIT | WALL) !== 0) return errnoName() === 'ECHILD';
      const pid = info.readInt32LE(SI_PID_OFFSET);
      if (pid === 0 || this.started.has(pid)) return false;
      this.libc.waitid(P_PID, pid, info, WEXITED | WNOHANG | WALL);
    }
    setImmediate(() => this.isGone());
    return false;
  }
}
