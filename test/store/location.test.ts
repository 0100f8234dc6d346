import { cpSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { openStore } from '../../src/store/store.js';
import { scratch } from '../support/scratch.js';

const LOG = { id: 'ep-1', attempt: 1, name: 'scene' };

async function using(dir, location, work = async (_store) => undefined) {
  const store = await openStore({ dir, location, env: {} });
  return work(store).finally(() => store.close());
}

async function writeLog({ logs }) {
  await logs.append(LOG, 0, Buffer.from('kept'));
  await logs.seal(LOG.id, LOG.attempt);
}

const readLog = async ({ logs }) => text(await logs.read(LOG, { start: 0, end: 4 }));

test('refuses to forget where its files are, until they have been copied', async () => {
  const [dir, first, second] = [scratch(), scratch(), scratch()];
  await using(dir, first, writeLog);
  for (const other of [undefined, second]) await expect(using(dir, other)).rejects.toThrow(`files are at ${first}.`);
  expect(await using(dir, first, readLog)).toBe('kept');
  cpSync(first, second, { recursive: true });
  expect(await using(dir, second, readLog)).toBe('kept');
});

test('takes any place while it has stored nothing, and lets the default move with the home', async () => {
  const dir = join(scratch(), 'server');
  await using(dir, scratch());
  await using(dir, undefined, writeLog);
  renameSync(dir, `${dir}-moved`);
  expect(await using(`${dir}-moved`, undefined, readLog)).toBe('kept');
});

test('opens in its old place after the files there are lost', async () => {
  const [dir, place] = [scratch(), scratch()];
  await using(dir, place, writeLog);
  rmSync(place, { recursive: true });
  expect(await using(dir, place, async ({ logs }) => logs.list(LOG.id, 1))).toEqual([{ name: 'scene', size: 4 }]);
});
