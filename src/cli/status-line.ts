const ERASE = '\r\u001b[K';

/** One line at the foot of a terminal that is redrawn in place, beneath whatever else is printed. Nothing in a pipe. */
export class StatusLine {
  readonly isLive = process.stderr.isTTY && process.stderr.columns > 0;
  #text = '';
  #midLine = false;

  show(text: string): void {
    this.#text = text;
    // A scene's own progress bar has the line.
    if (this.isLive && !this.#midLine) process.stderr.write(ERASE + text.slice(0, process.stderr.columns - 1));
  }

  say(line: string): void {
    const text = `${this.#midLine && this.isLive ? '\n' : ''}${line}\n`;
    this.around(Buffer.from(text), () => process.stderr.write(text));
  }

  /** Makes room for `bytes`, which `write` sends to the terminal. */
  around(bytes: Uint8Array, write: () => unknown): void {
    if (this.isLive && !this.#midLine) process.stderr.write(ERASE);
    write();
    this.#midLine = bytes.at(-1) !== 10;
    this.show(this.#text);
  }
}

export function progressBar(fraction: number, width = 24): string {
  const filled = Math.round(Math.min(1, Math.max(0, fraction)) * width);
  return `${'█'.repeat(filled)}${'░'.repeat(width - filled)} ${Math.floor(fraction * 100)}%`;
}
