// The messages on the pipe between a worker and its guardian.
import type { CellTrace, Exit, Outsider, Proof, SpawnRequest } from './cell.js';

export interface Calls {
  open(request: { dir: string; locks: string[]; deadline?: number }): CellTrace;
  spawn(request: SpawnRequest & { child: number }): number;
  stop(request: { child: number; graceMs: number }): void;
  adopt(request: Outsider): void;
  pids(request: null): number[];
  sweep(request: { graceMs: number }): { verified: boolean; killed: number };
}

export type Call = {
  [Name in keyof Calls]: { type: Name; id: number; request: Parameters<Calls[Name]>[0] };
}[keyof Calls];

export type Order = Call | { type: 'renew'; deadline: number } | { type: 'close'; graceMs: number } | { type: 'ping' };

export interface Failure {
  message: string;
  code?: string;
  heldLock?: string;
  cellEnded?: boolean;
}

export type CellEvent =
  | { type: 'output'; child: number }
  | { type: 'logError'; child: number; code: string }
  | { type: 'exit'; child: number; exit: Exit }
  | { type: 'ended'; proof: Proof; next: 'reuse' | 'exit' | 'linger' };

export type Report =
  | CellEvent
  | { type: 'ready'; cgroup?: string }
  | { type: 'pong' }
  | { type: 'reply'; id: number; value?: unknown; failure?: Failure };
