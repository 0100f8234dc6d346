import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Workspaces } from '../../src/host/workspaces.js';
import { scratch, writeFiles } from '../support/scratch.js';

test('a restored workspace has its names, modes, times and links', async (context) => {
  if (process.platform !== 'linux') context.skip('only Linux allows a name that is not UTF-8');
  const workspaces = new Workspaces(scratch());
  const live = workspaces.pathOf('w');
  const latin1 = Buffer.concat([Buffer.from(`${live}/caf`), Buffer.from([0xe9])]);
  const { signal } = new AbortController();
  await workspaces.begin('w', 'first', signal);
  writeFiles(live, { 'bin/run': '#!/bin/sh' });
  writeFileSync(latin1, 'kept');
  mkdirSync(join(live, 'empty'), 0o750);
  symlinkSync('../nowhere', join(live, 'link'));
  execFileSync('mkfifo', [join(live, 'pipe')]);
  for (const path of ['bin/run', 'bin']) utimesSync(join(live, path), 1000.5, 1000.5);
  await workspaces.settle('w', 'first', true);

  await workspaces.begin('w', 'second', signal);
  writeFileSync(latin1, 'spoilt');
  chmodSync(join(live, 'empty'), 0o700);
  for (const path of ['bin', 'link']) rmSync(join(live, path), { recursive: true });
  await workspaces.settle('w', 'second', false);

  const stat = (path) => statSync(join(live, path));
  expect(readdirSync(live, 'latin1')).toEqual(['bin', 'café', 'empty', 'link']);
  expect([readFileSync(latin1, 'utf8'), readlinkSync(join(live, 'link'))]).toEqual(['kept', '../nowhere']);
  expect([stat('bin/run').mode & 0o777, stat('empty').mode & 0o777]).toEqual([0o755, 0o750]);
  expect([stat('bin/run').mtimeMs, stat('bin').mtimeMs]).toEqual([1_000_500, 1_000_500]);
});
