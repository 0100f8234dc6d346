import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ProcessGroups } from '../../../src/host/guardian/process-groups.js';
import { terminate } from '../../../src/host/guardian/terminate.js';
import { isRunning, listWithPs } from '../../../src/os/process-identity.js';
import { scratch } from '../../support/scratch.js';
import { printedProcesses } from './support.js';

test('with only ps and process groups, as on macOS, orphans and detached children are ended', async (context) => {
  if (!existsSync('/bin/ps')) context.skip('needs /bin/ps');
  const dir = scratch({
    'detach.cjs': `console.log(String(require('child_process').spawn('sleep', ['987'], { detached: true }).pid))`,
  });
  const groups = new ProcessGroups(() => listWithPs(['-A']));
  const script = 'exec > pids; (sleep 987 & echo $!); "$0" detach.cjs';
  groups.track(spawn('sh', ['-c', script, process.execPath], { cwd: dir, detached: true, stdio: 'ignore' }));
  const processes = await printedProcesses(join(dir, 'pids'), 2);
  expect(await terminate(groups, () => true)).toMatchObject({ gone: true });
  expect(processes.filter(isRunning)).toEqual([]);
});
