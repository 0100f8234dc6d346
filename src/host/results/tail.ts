import { readRange, withFile } from './files.js';

const MAX_LINES = 20;
const MAX_BYTES = 2048;
/** Far more than is kept, since a progress bar's redrawings collapse into one line. */
const WINDOW_BYTES = 256 * 1024;

// oxlint-disable-next-line no-control-regex -- these are a terminal's control sequences
const ESCAPES = /\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b]{0,2048}(?:\x07|\x1b\\)|[ -/]{0,4}[0-~])/g;
// oxlint-disable-next-line no-control-regex -- likewise
const ERASE_LINE = /\x1b\[[02]?K/;

/** The end of a log as a terminal would leave it. It explains another failure, so it never fails itself. */
export async function logTail(file: string): Promise<string> {
  const bytes = await withFile(file, (handle, { size }) =>
    readRange(handle, Math.max(0, size - WINDOW_BYTES), Math.min(size, WINDOW_BYTES)),
  ).catch(() => undefined);
  if (!bytes) return '';
  const lines = fromWholeCharacter(bytes).split('\n');
  const shown: string[] = [];
  while (lines.length > 0 && shown.length < MAX_LINES) {
    const line = render(lines.pop() ?? '');
    if (line !== '' || shown.length > 0) shown.unshift(line);
  }
  return fromWholeCharacter(Buffer.from(shown.join('\n')).subarray(-MAX_BYTES));
}

export function withoutEscapes(text: string): string {
  return text.includes('\x1b') ? text.replace(ESCAPES, '') : text;
}

/** Each carriage return writes over the start of what is there. */
function render(line: string): string {
  let shown = '';
  for (const stroke of line.split('\r')) {
    const text = withoutEscapes(stroke).replace(/[^\P{Cc}\t]/gu, '');
    shown = ERASE_LINE.test(stroke) ? text : text + shown.slice(text.length);
  }
  return shown.trimEnd();
}

function fromWholeCharacter(bytes: Buffer): string {
  const start = bytes.subarray(0, 4).findIndex((byte) => (byte & 0xc0) !== 0x80);
  return bytes.toString('utf8', Math.max(start, 0));
}
