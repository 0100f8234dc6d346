// Many small outputs, from a real worker into a real server's folder store.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { listOutputs } from '../dist/client/outputs.js';
import { startStack } from './stack.js';

/** @returns {Promise<{ measure: string, value: number, unit: string, peer?: number, target?: number }[]>} */
export async function run(files = 10_000) {
  const command = `mkdir frames && head -c ${files * 1024} /dev/urandom | split -b 1024 -a 5 - frames/`;
  const stack = await startStack();
  try {
    const cwd = join(stack.home, 'peer');
    mkdirSync(join(cwd, 'copy'), { recursive: true });
    execFileSync('sh', ['-c', command], { cwd });
    const startMs = performance.now();
    execFileSync('sh', ['-c', 'tar -cf - frames | tar -C copy -xf -'], { cwd });
    const peer = (performance.now() - startMs) / 1000;

    const { id } = await stack.episodes.submit({ scene: { command }, outputs: ['frames'] });
    const { timeline, endedAt } = await stack.episodes.wait(id);
    const stored = (await listOutputs(stack.transport, id)).filter(({ location }) => location === 'store').length;
    if (stored !== files) throw new Error(`Only ${stored} of ${files} outputs were stored.`);
    const releasedAt = timeline.find(({ state }) => state === 'uploading')?.at;
    const value = (Date.parse(endedAt ?? '') - Date.parse(releasedAt ?? '')) / 1000;
    return [{ measure: `${files} outputs of 1 KiB hashed, uploaded and synced`, value, unit: 's', peer, target: 15 }];
  } finally {
    await stack.close();
  }
}
