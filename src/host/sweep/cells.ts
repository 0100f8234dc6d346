import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Cell, Proof } from '../guardian/cell.js';
import type { Entry } from '../lease/journal.js';
import type { Services } from '../services.js';

/** A lease's second cell, which can be emptied while the models live on in the first. One is open at a time. */
export class SideCells {
  #current?: Cell;
  #proof?: Proof;
  #opened = 0;

  constructor(
    private readonly services: Services,
    private readonly entry: Entry,
    private deadline: number,
    private readonly onLoss: (proof: Proof) => void,
  ) {}

  /** Journalled before it is handed out. The one before must have been closed with proof. */
  async open(): Promise<Cell> {
    const dir = join(this.entry.folders.dir, `cell-${++this.#opened}`);
    mkdirSync(dir, { mode: 0o700 });
    const cell = (this.#current = await this.services.guardians.open({ dir, deadline: this.deadline }));
    cell.renew(this.deadline);
    void cell.ended.then((proof) => this.#current === cell && this.onLoss(proof));
    this.entry.cells = [...this.entry.cells.slice(0, 1), cell.trace];
    await this.services.journal.write(this.entry);
    return cell;
  }

  renew(deadline: number): void {
    this.deadline = deadline;
    this.#current?.renew(deadline);
  }

  /** Repeatable. Gives the proof of the last cell, if there was one. */
  async close(graceMs: number): Promise<Proof | undefined> {
    const cell = this.#current;
    this.#current = undefined;
    if (cell) this.#proof = await cell.close(graceMs);
    return this.#proof;
  }
}
