import { isatty } from 'node:tty';
import pc from 'picocolors';

/**
 * Colours for stdout. Off in a pipe and under NO_COLOR. Not `stdout.isTTY`: in a pipe it is undefined, and given
 * that, picocolors makes its own guess: colour under CI, and always on Windows.
 */
export const paint = pc.createColors(isatty(1) && process.stdout.hasColors());

export function print(line = ''): void {
  process.stdout.write(`${line}\n`);
}

/** For remarks that are not the command's result, so that they never spoil `--json`. */
export function remark(line: string): void {
  process.stderr.write(`${line}\n`);
}

/** Prints one JSON document under `--json`, and otherwise what `forPeople` returns. */
export function emit<T>(options: { json?: boolean }, value: T, forPeople: (value: T) => string): void {
  print(options.json ? JSON.stringify(value, null, 2) : forPeople(value));
}

/** Keeps other people's text from moving the cursor or retitling the terminal. */
export function plain(text: string): string {
  // oxlint-disable-next-line no-control-regex
  return text.replace(/\u001b\[[\d;?]*[A-Za-z]/g, '').replace(/[^\P{Cc}\n\t]/gu, ' ');
}

/** Aligns columns. `colour` may paint a cell after it is measured. */
export function table(header: string[], rows: string[][], colour = (cell: string, _column: number) => cell): string {
  const cells = rows.map((row) => row.map((cell) => plain(cell).replace(/\s+/g, ' ')));
  const widths = header.map((title, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), title.length),
  );
  const line = (row: string[], style: typeof colour): string =>
    row
      .map((cell, column) => style(cell, column) + ' '.repeat((widths[column] ?? 0) - cell.length))
      .join('  ')
      .trimEnd();
  return [line(header, (title) => paint.dim(title)), ...cells.map((row) => line(row, colour))].join('\n');
}
