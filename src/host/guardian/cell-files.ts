// What a cell keeps in its folder, so that a later worker can finish it without guardian or journal.
import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../domain/errors.js';
import { renameOver, unlessMissing, writeAtomic } from '../../os/files.js';
import type { ProcessIdentity } from '../../os/process-identity.js';
import type { CellTrace, Exit, Outsider, Proof } from './cell.js';

const VERSION = 1;

/** The marker in the environment of a cell's processes. */
export const MARKER = 'SHOWRUNNER_CELL';

export const proofFileIn = (dir: string) => join(dir, 'proof.json');
export const ledgerFileIn = (dir: string) => join(dir, 'cell.jsonl');
/** Held for as long as the guardian serves this cell and no other. Its note is the cell's id. */
export const tenancyLockIn = (dir: string) => join(dir, 'cell.lock');

export interface Entry {
  trace?: CellTrace;
  started?: ProcessIdentity;
  exited?: { name: string; exit: Exit };
  killBeganAt?: number;
}

/** A proof with its two halves kept apart, since either may be settled later. */
export interface Findings extends Omit<Proof, 'verified' | 'unprovable' | 'problems'> {
  /** Absent once the processes are proven gone. */
  processProblem?: string;
  outsiderProblems: string[];
  hadOutsiders?: boolean;
}

export function proofOf({ processProblem, outsiderProblems, hadOutsiders, ...facts }: Findings): Proof {
  const problems = [...(processProblem ? [processProblem] : []), ...outsiderProblems];
  const unprovable = processProblem !== undefined && facts.found === 0 && outsiderProblems.length === 0;
  const method = hadOutsiders ? `${facts.method}, containers by label` : facts.method;
  return { verified: problems.length === 0, ...facts, method, unprovable, problems };
}

export function startLedger(trace: CellTrace): void {
  rmSync(trace.proofFile, { force: true });
  writeFileSync(ledgerFileIn(trace.dir), `${JSON.stringify({ version: VERSION, trace })}\n`);
}

export function addToLedger(dir: string, entry: Entry): void {
  try {
    appendFileSync(ledgerFileIn(dir), `${JSON.stringify(entry)}\n`);
  } catch {
    // A full disk must not hold up a kill, and no proof rests on these entries.
  }
}

export async function readLedger(dir: string): Promise<Entry[]> {
  const text = (await unlessMissing(readFile(ledgerFileIn(dir), 'utf8'))) ?? '';
  return text.split('\n').flatMap((line) => parse<Entry>(line) ?? []);
}

/** Says whether it could. There is no fsync: after a power cut, the new boot id is the proof. */
export async function saveFindings({ id, proofFile }: CellTrace, findings: Findings): Promise<boolean> {
  const temporary = `${proofFile}.${randomUUID()}.tmp`;
  try {
    writeFileSync(temporary, JSON.stringify({ version: VERSION, id, ...proofOf(findings), findings }));
    await renameOver(temporary, proofFile);
    return true;
  } catch {
    await rm(temporary, { force: true }).catch(() => {});
    return false;
  }
}

/** Gives undefined for a file that is missing, torn or another cell's. */
export function readFindings({ id, proofFile }: CellTrace): Findings | undefined {
  try {
    const saved = parse<{ version: number; id: string; findings: Findings }>(readFileSync(proofFile, 'utf8'));
    return saved?.version === VERSION && saved.id === id ? saved.findings : undefined;
  } catch {
    return undefined;
  }
}

/** Durable, since containers can come back after a reboot, and private, since the environment may hold secrets. */
export async function saveOutsider(dir: string, outsider: Outsider): Promise<void> {
  const file = join(dir, `outsider-${randomUUID()}.json`);
  await writeAtomic(file, JSON.stringify({ version: VERSION, outsider }), { mode: 0o600 });
}

export async function readOutsiders(dir: string): Promise<{ outsiders: Outsider[]; problems: string[] }> {
  const outsiders: Outsider[] = [];
  const problems: string[] = [];
  for (const file of await outsiderFiles(dir)) {
    try {
      const saved = parse<{ version: number; outsider: Outsider }>(await readFile(file, 'utf8'));
      if (saved?.version !== VERSION) throw new Error(`it is damaged, or not of version ${VERSION}`);
      outsiders.push(saved.outsider);
    } catch (error) {
      problems.push(`Cannot read ${file}: ${messageOf(error)}. Remove the episode's containers, then that file.`);
    }
  }
  return { outsiders, problems };
}

/** Call only once a verified proof is saved. */
export async function forgetOutsiders(dir: string): Promise<void> {
  await Promise.allSettled((await outsiderFiles(dir).catch(() => [])).map((file) => rm(file)));
}

async function outsiderFiles(dir: string): Promise<string[]> {
  const names = (await unlessMissing(readdir(dir))) ?? [];
  return names.filter((name) => /^outsider-.*\.json$/.test(name)).map((name) => join(dir, name));
}

function parse<T>(text: string): T | undefined {
  try {
    return (JSON.parse(text) as T | null) ?? undefined;
  } catch {
    return undefined;
  }
}
