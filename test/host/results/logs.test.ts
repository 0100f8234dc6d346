import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { searchLog, watchLog } from '../../../src/host/results/pattern.js';
import { logTail } from '../../../src/host/results/tail.js';
import { scratch } from '../../support/scratch.js';

const logOf = (content) => join(scratch({ log: content }), 'log');
const never = new AbortController().signal;
const ENDLESS = { line: `${'a'.repeat(80)}!\n`, pattern: '^(a+)+$' };

test.each(['^ready on 80', '^ready on \\d+$'])(
  '%s finds an unfinished, coloured line in a new log',
  async (pattern) => {
    const file = join(scratch(), 'log');
    const found = watchLog({ file, pattern, signal: never });
    appendFileSync(file, 'loading 10%\r\x1b[32mrea');
    expect(await searchLog({ file, pattern })).toBeUndefined();
    appendFileSync(file, 'dy\x1b[0m on 80');
    expect(await found).toBe('ready on 80');
  },
);

test('finds a line wherever a read cuts it, and nothing in a missing log', async () => {
  const file = logOf(`${'x'.repeat(128 * 1024 - 2)}\n準備 done\n`);
  expect(await searchLog({ file, pattern: '^準備' })).toBe('準備 done');
  expect(await searchLog({ file: `${file}.none`, pattern: '.' })).toBeUndefined();
});

test('an endless pattern is ended, while other work goes on', async () => {
  const watching = watchLog({ file: logOf(ENDLESS.line), pattern: ENDLESS.pattern, signal: never });
  const other = searchLog({ file: logOf('ok\n'), pattern: 'ok' });
  expect(await Promise.race([watching, other])).toBe('ok');
  await expect(watching).rejects.toThrow('too slow');
});

test.each(['', ENDLESS.line])('aborting ends the watch of %j', async (content) => {
  const watching = watchLog({ file: logOf(content), pattern: ENDLESS.pattern, signal: AbortSignal.timeout(100) });
  await expect(watching).rejects.toMatchObject({ name: 'TimeoutError' });
});

test('the tail is what a terminal would show', async () => {
  const bar = Array.from({ length: 1000 }, (_, step) => `\rstep ${step}`).join('');
  const file = logOf(`abcdef\rXY\r\n${bar}\nlong line\r\x1b[K\x1b[31mError\x1b[0m\n\n`);
  expect(await logTail(file)).toBe('XYcdef\nstep 999\nError');
  expect(await logTail(`${file}.none`)).toBe('');
});

test('the tail has at most 20 lines and 2 KiB of whole characters', async () => {
  const lines = Array.from({ length: 50 }, (_, index) => `line ${index}`);
  expect(await logTail(logOf(lines.join('\n')))).toBe(lines.slice(30).join('\n'));
  expect(await logTail(logOf('語'.repeat(100_000)))).toBe('語'.repeat(682));
});
