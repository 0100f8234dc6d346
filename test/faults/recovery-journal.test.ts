import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { alive, linesOf } from '../support/evidence.js';
import { folderIn, journalOf } from '../support/fleet.js';
import { startStack, until, type Stack } from '../support/stack.js';

let stack: Stack;
beforeAll(async () => {
  stack = await startStack();
});
afterAll(() => stack.close());

const NODE_OPTIONS = `--import=${new URL('crash-at-write.js', import.meta.url).href}`;

test('a worker that crashes before or after any write of its journal loses no result and repeats no scene', async () => {
  const dir = folderIn(stack);
  const episodes: { id: string; pids: string; done: string }[] = [];
  const isOver = async ({ id }) => (await stack.episodes.get(id)).endedAt !== null;
  const folders = () => readdirSync(join(stack.home, 'hosts', 'rig', 'episodes'));

  // Each worker recovers from the crash before it, then crashes one moment later. The last runs out of moments.
  for (let crashed = true; crashed;) {
    const at = episodes.length + 1;
    const [pids, done] = [join(dir, `${at}.pids`), join(dir, `${at}.done`)];
    const result = `echo '{"outcome":"succeeded"}' > "$EPISODE_RESULT"`;
    const id = await stack.submit({
      scene: { command: `sleep 600 & echo $! >> '${pids}'; echo ${at} > out.txt; ${result}; echo yes > '${done}'` },
      teardown: [{ command: 'true' }],
      outputs: ['out.txt'],
      timeouts: { disconnect: '5s' },
    });
    episodes.push({ id, pids, done });
    const worker = stack.launchWorker('rig', { env: { NODE_OPTIONS, CRASH_AT: String(at) } });
    crashed = false;
    void worker.exited.then((status) => (crashed = status === 'SIGKILL'));
    await until(async () => crashed || ((await Promise.all(episodes.map(isOver))).every(Boolean) && !folders()[0]));
  }

  // The lease, the verdict, the outcome and the removal.
  expect(episodes.length - 1).toBeGreaterThanOrEqual(2 * 4);
  for (const [index, { id, pids, done }] of episodes.entries()) {
    const record = await stack.episodes.get(id);
    const finished = { state: 'succeeded', release: { verified: true }, outputs: [{ location: 'store' }] };
    expect(record, `episode ${index + 1}`).toMatchObject(linesOf(done)[0] ? finished : { reason: 'host_lost' });
    expect(linesOf(pids).length).toBeLessThanOrEqual(1);
    expect(alive(linesOf(pids).map(Number))).toEqual([]);
  }
  expect(journalOf(stack.home, 'rig')).toEqual([]);
  await expect.poll(async () => (await stack.hosts.get('rig')).devices).toMatchObject([{ state: 'free' }]);
});
