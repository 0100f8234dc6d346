import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../src/os/ports.js';
import { alive, awaitFile, linesOf, pidsIn } from '../support/evidence.js';
import { scratch, writeFiles } from '../support/scratch.js';
import { startStack, until, type Stack } from '../support/stack.js';

let stack: Stack;
beforeAll(async () => {
  stack = await startStack();
  await stack.worker('rig');
});
afterAll(() => stack.close());

async function stop(id) {
  await stack.episodes.stop(id);
  return stack.episodes.wait(id);
}

/** The pid is noted only after the fork, since a child that still has its parent's trap would swallow the signal. */
const sleeper = (dir) => `(echo $$ > ${dir}/pids; exec sleep 987) & wait`;

const STOPPED = { state: 'stopped', reason: 'stop_requested', release: { verified: true } };

test('a queued episode that is stopped never starts', async () => {
  const dir = scratch();
  const holder = await stack.submit({ scene: { command: awaitFile(join(dir, 'go')) } });
  await stack.reach(holder, 'running');
  const queued = await stack.submit({ scene: { command: `touch ${dir}/ran` } });
  expect(await stop(queued)).toMatchObject({ state: 'stopped', host: null, release: null });
  writeFiles(dir, { go: '' });
  expect((await stack.run({ scene: { command: 'true' } })).state).toBe('succeeded');
  expect(existsSync(join(dir, 'ran'))).toBe(false);
});

test('a stop while downloading cuts the download, and starts nothing', async () => {
  const dir = scratch();
  const open = new Set();
  const server = createServer((_request, response) => {
    open.add(response.on('close', () => open.delete(response)));
    response.writeHead(200, { 'content-length': 1000 }).write('part');
  }).listen(await freePort(), '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await until(() => server.listening);
  const url = `http://127.0.0.1:${(server.address() as { port: number }).port}/world.ply`;
  const id = await stack.submit({ inputs: { world: { url } }, scene: { command: `touch ${dir}/ran` } });
  await stack.reach(id, 'downloading');
  await until(() => open.size > 0);
  expect(await stop(id)).toMatchObject(STOPPED);
  await expect.poll(() => open.size).toBe(0);
  expect(existsSync(join(dir, 'ran'))).toBe(false);
});

test('a stop while the models start ends them, and starts no scene', async () => {
  const dir = scratch();
  const id = await stack.submit({
    models: { policy: { command: `echo $$ > ${dir}/pids; exec sleep 987` } },
    scene: { command: `touch ${dir}/ran` },
  });
  const pids = await pidsIn(join(dir, 'pids'));
  expect(await stop(id)).toMatchObject(STOPPED);
  expect(alive(pids)).toEqual([]);
  expect(existsSync(join(dir, 'ran'))).toBe(false);
});

test('an episode is stopped only once its cleanup is over, and stopping it again is harmless', async () => {
  const dir = scratch();
  const command = `trap 'touch ${dir}/asked; ${awaitFile(join(dir, 'go')).replaceAll("'", '')}; exit 0' TERM; ${sleeper(dir)}`;
  const id = await stack.submit({ scene: { command }, timeouts: { stop: '10m' } });
  const pids = await pidsIn(join(dir, 'pids'));
  await stack.episodes.stop(id);
  await until(() => existsSync(join(dir, 'asked')));
  await stack.reach(id, 'releasing');
  expect(await stack.episodes.stop(id)).toMatchObject({ state: 'releasing', release: null });
  writeFiles(dir, { go: '' });
  const record = await stack.episodes.wait(id);
  expect(record).toMatchObject(STOPPED);
  expect(alive(pids)).toEqual([]);
  expect(await stack.episodes.stop(id)).toEqual(record);
});

test('a result written in answer to the stop does not count', async () => {
  const dir = scratch({ 'result.json': '{"outcome": "succeeded"}' });
  const id = await stack.submit({
    scene: {
      command: `trap 'cp ${dir}/result.json $EPISODE_RESULT; exit 0' TERM; ${sleeper(dir)}`,
    },
  });
  await pidsIn(join(dir, 'pids'));
  expect(await stop(id)).toMatchObject({ ...STOPPED, result: null });
});

test('a scene that ignores SIGTERM is killed after timeouts.stop', async () => {
  const dir = scratch();
  const id = await stack.submit({
    scene: { command: `trap '' TERM; echo $$ > ${dir}/pids; exec sleep 987` },
    timeouts: { stop: '700ms' },
  });
  const pids = await pidsIn(join(dir, 'pids'));
  const askedAt = Date.now();
  const record = await stop(id);
  expect(record).toMatchObject(STOPPED);
  expect(alive(pids)).toEqual([]);
  expect(Date.parse(record.release?.at ?? '') - askedAt).toBeGreaterThanOrEqual(690);
});

test('a stop between the exit of the scene and the release wins, and the result is kept', async () => {
  const dir = scratch({ 'result.json': '{"outcome": "succeeded"}' });
  const id = await stack.submit({
    scene: { command: `cp ${dir}/result.json $EPISODE_RESULT` },
    teardown: awaitFile(join(dir, 'go')),
  });
  await stack.reach(id, 'releasing');
  await stack.episodes.stop(id);
  writeFiles(dir, { go: '' });
  expect(await stack.episodes.wait(id)).toMatchObject({ ...STOPPED, result: { outcome: 'succeeded' } });
});

test('a stop at any moment of a short episode gives one end, and leaves the device usable', async () => {
  const runs = join(scratch(), 'runs');
  for (let delayMs = 0; delayMs <= 200; delayMs += 20) {
    const id = await stack.submit({ scene: { command: `echo $EPISODE_ID >> ${runs}` } });
    // The delay is the variable under test, not a wait for anything.
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    const { state, release, timeline } = await stop(id);
    const ran = linesOf(runs).filter((line) => line === id).length;
    expect(['stopped 0 unleased', 'stopped 0 true', 'stopped 1 true', 'succeeded 1 true']).toContain(
      `${state} ${ran} ${release?.verified ?? 'unleased'}`,
    );
    expect(timeline.filter((phase) => phase.state === state)).toHaveLength(1);
  }
  expect((await stack.run({ scene: { command: 'true' } })).state).toBe('succeeded');
});
