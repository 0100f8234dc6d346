import { changePen, PLAIN, type Pen } from './pen.js';

export const MAX_LINES = 5000;
/** A longer line goes on in the next. */
const MAX_COLUMNS = 2000;
/** How far up a program can reach, as if this were the terminal's height. */
const HEIGHT = 100;
const MAX_SEQUENCE_LENGTH = 4096;

/* oxlint-disable no-control-regex */
/** A control sequence; a title or link; another escape; text; or one control character. */
const TOKEN =
  /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|([^\x00-\x1f\x7f]+)|[^]/g;
const UNFINISHED = /\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b\n]*\x1b?|[ -/]*)$/;
/* oxlint-enable no-control-regex */

export interface Line {
  /** Counts from the first line ever written. */
  number: number;
  /** Rises when the line changes. */
  revision: number;
  characters: string[];
  pens: Pen[];
}

/** As much of a terminal as logs use: colours, and the cursor moves with which progress bars redraw themselves. */
export class Screen {
  readonly lines: Line[] = [];
  #row = 0;
  #column = 0;
  #pen = PLAIN;
  #unfinished = '';

  write(chunk: string): void {
    const text = this.#unfinished + chunk;
    this.#unfinished = UNFINISHED.exec(text.slice(-MAX_SEQUENCE_LENGTH))?.[0] ?? '';
    const whole = text.slice(0, text.length - this.#unfinished.length);
    for (const [token, parameters = '', command, printable] of whole.matchAll(TOKEN)) {
      if (printable) this.#print(printable);
      else if (command) this.#obey(command, parameters);
      else if (token === '\n') this.#moveTo(this.#row + 1, 0);
      else if (token === '\r') this.#column = 0;
      else if (token === '\b') this.#moveTo(this.#row, this.#column - 1);
      else if (token === '\t') this.#moveTo(this.#row, this.#column + 8 - (this.#column % 8));
    }
    this.#row -= this.lines.splice(0, this.lines.length - MAX_LINES).length;
  }

  #print(text: string): void {
    let line = this.#edit();
    for (const character of text) {
      if (this.#column >= MAX_COLUMNS) {
        this.#moveTo(this.#row + 1, 0);
        line = this.#edit();
      }
      while (line.characters.length < this.#column) line.pens[line.characters.push(' ') - 1] = PLAIN;
      line.characters[this.#column] = character;
      line.pens[this.#column++] = this.#pen;
    }
  }

  #obey(command: string, parameters: string): void {
    const mode = Number.parseInt(parameters) || 0;
    const [count, row, column] = [Math.max(1, mode), this.#row, this.#column];
    if (command === 'm') this.#pen = changePen(this.#pen, parameters);
    else if (command === 'A' || command === 'F') this.#moveTo(row - count, command === 'A' ? column : 0);
    else if (command === 'B' || command === 'E')
      this.#moveTo(row + Math.min(count, HEIGHT), command === 'B' ? column : 0);
    else if (command === 'C') this.#moveTo(row, column + count);
    else if (command === 'D') this.#moveTo(row, column - count);
    else if (command === 'G') this.#moveTo(row, count - 1);
    else if (command === 'K') this.#erase(mode);
    // Clearing the whole screen is ignored: it would hide what a log is kept for.
    else if (command === 'J' && mode === 0) {
      this.#erase(0);
      for (const line of this.lines.slice(row + 1)) this.#cut(line, 0);
    }
  }

  #erase(mode: number): void {
    const line = this.#edit();
    if (mode !== 1) return this.#cut(line, mode === 0 ? this.#column : 0);
    line.characters.fill(' ', 0, this.#column + 1);
    line.pens.fill(PLAIN, 0, this.#column + 1);
  }

  #cut(line: Line, column: number): void {
    line.characters.splice(column);
    line.pens.splice(column);
    line.revision++;
  }

  #moveTo(row: number, column: number): void {
    this.#row = Math.max(0, row, this.lines.length - HEIGHT);
    this.#column = Math.min(MAX_COLUMNS, Math.max(0, column));
    this.#growTo(this.#row);
  }

  #edit(): Line {
    this.#growTo(this.#row + 1);
    const line = this.lines[this.#row] as Line;
    line.revision++;
    return line;
  }

  #growTo(length: number): void {
    while (this.lines.length < length) {
      this.lines.push({ number: (this.lines.at(-1)?.number ?? -1) + 1, revision: 0, characters: [], pens: [] });
    }
  }
}
