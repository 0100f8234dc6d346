import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_LINES, Screen } from '../../src/web/terminal/screen.js';

function screenOf(...chunks: string[]) {
  const screen = new Screen();
  for (const chunk of chunks) screen.write(chunk);
  return screen;
}
const textOf = (screen) => screen.lines.map(({ characters }) => characters.join(''));

test.each([
  ['Windows line ends', 'a\r\n\r\nb\r\n', ['a', '', 'b']],
  ['a bar that redraws itself', ' 10%|#  |\r100%|###|\n', ['100%|###|']],
  ['a shorter line over a longer one', 'loading\rok\n', ['okading']],
  ['an erased line', 'loading\r\x1b[Kok\nloading\x1b[2K\x1b[1Gdone', ['ok', 'done']],
  ['nested bars', 'outer 0\n\rinner 0\x1b[A\n\rinner 1\x1b[A\router 1\n\n', ['outer 1', 'inner 1']],
  ['a block that is redrawn', 'a\nb\nc\x1b[2F\x1b[Jx', ['x', '', '']],
  ['backspaces and tabs', 'ab\b\bc\td', ['cb      d']],
  ['titles, links and cursor modes', '\x1b]0;t\x07\x1b[?25l\x1b]8;;http://x\x1b\\a\x1b]8;;\x1b\\\x1b(B', ['a']],
  ['a cleared screen, keeping what was there', 'first\n\x1b[2J\x1b[Hsecond', ['first', 'second']],
  ['a title that is never closed', '\x1b]0;t\nnext', ['0;t', 'next']],
])('shows %s', (_what, written, shown) => {
  expect(textOf(screenOf(written))).toEqual(shown);
});

test('reads named, indexed and true colours', () => {
  const [{ pens }] = screenOf('\x1b[1;31ma\x1b[22;104mb\x1b[0;38;5;208mc\x1b[38:2::1:2:3;4md\x1b[me').lines;
  expect(pens).toEqual([
    { bold: true, colour: 'var(--ansi-1)' },
    { bold: false, dim: false, colour: 'var(--ansi-1)', background: 'var(--ansi-12)' },
    { colour: 'rgb(255 135 0)' },
    { colour: 'rgb(1 2 3)', underline: true },
    {},
  ]);
});

test('shows the same wherever the stream is cut', () => {
  const piece = fc.constantFrom(
    'ab',
    '\n',
    '\r',
    '\x1b[31m',
    '\x1b[0m',
    '\x1b[A',
    '\x1b[2K',
    '\x1b]0;t\x1b\\',
    '\x1b(B',
  );
  const look = (screen) => screen.lines.map(({ characters, pens }) => ({ characters, pens }));
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const text = pieces.join('');
      expect(look(screenOf(...text.split('')))).toEqual(look(screenOf(text)));
    }),
    { seed: 20_261_225 },
  );
});

test('keeps only the end of a long log, whatever the cursor is told', () => {
  const numbers = Array.from({ length: MAX_LINES + 7 }, (_, at) => `${at}`);
  expect(textOf(screenOf(numbers.join('\n'), '!')).slice(-1)).toEqual([`${MAX_LINES + 6}!`]);
  expect(textOf(screenOf(numbers.join('\n')))).toEqual(numbers.slice(7));
  expect(textOf(screenOf('\x1b[999999999B\x1b[999999999Cx')).length).toBeLessThan(200);
});
