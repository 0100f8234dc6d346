// The guardian process. It serves one cell at a time, and outlives its worker for as long as cleaning up takes.
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf } from '../../domain/errors.js';
import { LockHeldError } from '../../os/lock.js';
import { identify, listProcesses } from '../../os/process-identity.js';
import { CellEndedError, type CellTrace, type Proof } from './cell.js';
import { proofOf, readFindings, saveFindings, type Findings } from './cell-files.js';
import { enterCgroup, killCgroup, leaveCgroup, removeCgroup } from './cgroup.js';
import type { Containment } from './containment.js';
import { JobObject } from './job-object.js';
import { ProcessGroups } from './process-groups.js';
import type { Call, Order, Report } from './protocol.js';
import { Subreaper } from './subreaper.js';
import { Tenancy } from './tenancy.js';
import { terminate } from './terminate.js';

// SIGUSR1 would otherwise open Node's debugger.
const SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT', 'SIGUSR1', 'SIGUSR2', 'SIGBREAK'];
const LINGER_RETRY_MS = 1000;

const identity = identify(process.pid) ?? fail('Cannot read its own start time. Is /proc mounted?');
const cgroupKey = process.argv[2];
const cgroup = cgroupKey === undefined ? undefined : enterCgroup(cgroupKey, identity);
const containment = contain();
let tenancy: Tenancy | undefined;
let leaving = false;
let lingering = false;

for (const signal of SIGNALS) process.on(signal, () => leave('signalled'));
process.on('disconnect', () => leave('pipe_closed'));
process.on('message', (order: Order) => obey(order));
report({ type: 'ready', cgroup });
if (!process.connected) leave('pipe_closed');

function contain(): Containment {
  if (process.platform === 'linux') return new Subreaper(cgroup);
  return process.platform === 'win32' ? new JobObject() : new ProcessGroups(listProcesses);
}

function obey(order: Order): void {
  if (order.type === 'ping') report({ type: 'pong' });
  else if (order.type === 'renew') tenancy?.renew(order.deadline);
  else if (order.type === 'close') tenancy?.end('closed', order.graceMs);
  else {
    answer(order).then(
      (value) => report({ type: 'reply', id: order.id, value }),
      (error: unknown) => {
        const heldLock = error instanceof LockHeldError ? error.path : undefined;
        const cellEnded = error instanceof CellEndedError;
        const failure = { message: messageOf(error), code: codeOf(error), heldLock, cellEnded };
        report({ type: 'reply', id: order.id, failure });
      },
    );
  }
}

async function answer({ type, request }: Call): Promise<unknown> {
  if (type === 'open') return open(request.dir, request.locks, request.deadline);
  if (!tenancy) throw new CellEndedError(`Cannot ${type}: the cell has ended.`);
  switch (type) {
    case 'spawn':
      return tenancy.spawn(request.child, request);
    case 'stop':
      return tenancy.stop(request.child, request.graceMs);
    case 'adopt':
      return tenancy.adopt(request);
    case 'sweep':
      return tenancy.sweep(request.graceMs);
    case 'pids':
      return containment.list().map(({ pid }) => pid);
  }
}

function open(dir: string, locks: string[], deadline: number | undefined): CellTrace {
  if (tenancy || leaving) throw new Error('its guardian is not free');
  const guardian = { identity, cgroup, containment, report };
  const opened: Tenancy = new Tenancy({ ...guardian, ended: (...end) => ended(opened.trace, ...end) }, dir, locks);
  tenancy = opened;
  if (deadline !== undefined) opened.renew(deadline);
  return opened.trace;
}

function ended(trace: CellTrace, findings: Findings, saved: boolean): void {
  tenancy = undefined;
  const proof = proofOf(findings);
  lingering = findings.processProblem !== undefined;
  // Without a saved proof, recovery goes by this guardian's death and its cgroup, so neither may serve another cell.
  leaving ||= lingering || !saved;
  const next = lingering ? 'linger' : leaving ? 'exit' : 'reuse';
  report({ type: 'ended', proof, next }, () => {
    if (next === 'exit') exit();
  });
  if (lingering) void linger(trace, findings);
}

/** Staying the parent of what would not die is the only way to prove, later, that it has. */
async function linger(trace: CellTrace, findings: Findings): Promise<void> {
  if (cgroup && leaveCgroup(cgroup)) killCgroup(cgroup);
  while (!(await terminate(containment, () => false)).gone) await sleep(LINGER_RETRY_MS);
  await saveFindings(trace, { ...(readFindings(trace) ?? findings), processProblem: undefined, found: 0 });
  exit();
}

function leave(cause: Proof['cause']): void {
  leaving = true;
  if (tenancy) tenancy.end(cause, 0);
  else if (!lingering || cause === 'signalled') exit();
}

function exit(): never {
  if (cgroup && leaveCgroup(cgroup)) removeCgroup(cgroup);
  process.exit(0);
}

/** With a callback, a closed pipe is not an error. */
function report(message: Report, done: () => void = () => {}): void {
  process.send?.(message, undefined, undefined, done);
}

function fail(message: string): never {
  throw new Error(message);
}
