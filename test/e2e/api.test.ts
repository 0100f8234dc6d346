import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { SweepsClient } from '../../src/client/sweeps.js';
import { freePort } from '../../src/os/ports.js';
import { scratch } from '../support/scratch.js';
import { launch, startStack, type Stack } from '../support/stack.js';
import { startTemporal } from '../support/temporal.js';

// This file also shows that an external Temporal serves as well as the embedded one.
let temporal: Awaited<ReturnType<typeof startTemporal>>;
let stack: Stack;
beforeAll(async () => {
  temporal = await startTemporal();
  stack = await startStack({ env: { TEMPORAL_ADDRESS: temporal.settings.address } });
  await stack.worker('rig');
});
afterAll(async () => {
  await stack.close();
  await temporal.stop();
});

const TRIVIAL = { scene: { command: 'true' } };

function post(body, headers = {}, route = 'episodes') {
  return fetch(`${stack.file.url}/v1/${route}`, {
    method: 'POST',
    headers: { authorization: `Bearer ${stack.token}`, 'content-type': 'application/json', ...headers },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
}

test('an external Temporal runs the episodes, and none is embedded', async () => {
  const { id } = await stack.run(TRIVIAL);
  expect((await temporal.client.workflow.getHandle(id).result()).state).toBe('succeeded');
  expect(existsSync(join(stack.home, 'server', 'temporal'))).toBe(false);
});

test('a server with open episodes refuses another Temporal, and they run once it has its own again', async () => {
  const id = await stack.submit({ ...TRIVIAL, pool: 'later' });
  await stack.restartServer('SIGTERM', async () => {
    const forgetful = launch(['serve', '--port', '0'], { ...stack.env, TEMPORAL_ADDRESS: '' });
    onTestFinished(() => forgetful.stop());
    await expect(forgetful.ready).rejects.toThrow(`Set TEMPORAL_ADDRESS=${temporal.settings.address}`);
  });
  await stack.testWorker('later', { config: { pools: ['later'] } });
  expect((await stack.episodes.wait(id)).state).toBe('succeeded');
});

test('numbers in a JSON spec, or in added points, reach the scene as typed', async () => {
  const params = '{"a": 3.10, "b": 12345678901234567890, "c": [1.0, "2.0"], "d": 7}';
  const expected = { a: '3.10', b: '12345678901234567890', c: '[1.0,"2.0"]', d: '7' };
  const scene = '"scene": {"command": "echo $EPISODE_PARAM_B"}, "devices": 1.0, "timeouts": {"scene": 90.0}';
  const record = await stack.episodes.wait((await (await post(`{${scene}, "params": ${params}}`)).json()).id);
  expect([record.params, await stack.log(record.id)]).toEqual([expected, `${expected.b}\n`]);

  const { id } = await (await post(`{${scene}, "params": {"e": 1e-05}, "sweep": {"open": true}}`, {}, 'sweeps')).json();
  await post(`{"points": [${params}]}`, {}, `sweeps/${id}/points`);
  const sweeps = new SweepsClient(stack.transport);
  await sweeps.close(id);
  await sweeps.wait(id);
  expect((await sweeps.trials(id)).trials).toMatchObject([{ params: { ...expected, e: '1e-05' } }]);
});

test('every request needs the token, which only its owner can read', async () => {
  expect(statSync(stack.file.tokenFile).mode & 0o777).toBe(0o600);
  for (const authorization of ['', 'Bearer wrong']) {
    const response = await post(TRIVIAL, { authorization });
    expect([response.status, response.headers.get('content-type')]).toEqual([
      401,
      expect.stringContaining('application/problem+json'),
    ]);
    expect((await fetch(`${stack.file.url}/v1/episodes`, { headers: { authorization } })).status).toBe(401);
  }
});

test('one idempotency key gives one episode, also at the same moment, and refuses a different request', async () => {
  const key = { 'idempotency-key': 'nightly-7' };
  const spec = { name: 'once', params: { a: 1, b: 2 }, ...TRIVIAL };
  const responses = await Promise.all([1, 2, 3, 4, 5].map(() => post(spec, key)));
  expect(responses.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 200, 200, 200, 201]);
  const ids = new Set(await Promise.all(responses.map(async (response) => (await response.json()).id)));
  expect(ids.size).toBe(1);

  const { id } = await stack.episodes.wait([...ids][0]);
  expect(await (await post({ ...spec, params: { b: 2, a: 1 } }, key)).json()).toMatchObject({ id, state: 'succeeded' });
  expect(await (await post({ ...spec, name: 'other' }, key)).json()).toMatchObject({
    status: 409,
    code: 'idempotency_conflict',
  });
});

test('the list filters, and pages without gaps or repeats', async () => {
  const ids: string[] = [];
  for (const command of ['true', 'false', 'true', 'true', 'false'])
    ids.unshift((await stack.run({ name: "it's 100%", scene: { command } })).id);
  const paged: string[] = [];
  for (let before; before !== null;) {
    const page = await stack.episodes.list({ name: "it's 100%", limit: 2, before });
    paged.push(...page.episodes.map(({ id }) => id));
    before = page.next;
  }
  expect(paged).toEqual(ids);
  const failed = await stack.episodes.list({ search: "'S 100%", state: ['failed', 'stopped'], host: 'rig' });
  expect(failed.episodes.map(({ id }) => id)).toEqual([ids[0], ids[3]]);
});

test.each([
  ['a misspelt key', { scene: { comand: 'true' } }, /Did you mean command/],
  ['a local path', { ...TRIVIAL, inputs: { world: { path: '/etc/hostname' } } }, /cannot read a local path/],
  ['broken JSON', '{"scene":', /JSON/],
])('%s is refused, and nothing is submitted', async (_name, body, detail) => {
  const before = await stack.episodes.list({ limit: 1 });
  expect(await (await post(body)).json()).toMatchObject({ status: 400, detail: expect.stringMatching(detail) });
  expect((await stack.episodes.list({ limit: 1 })).episodes[0]?.id).toBe(before.episodes[0]?.id);
});

test('a wrong sha256 gives both digests, and nothing is started', async () => {
  const dir = scratch();
  const port = await freePort();
  const server = createServer((_request, response) => response.end('a world')).listen(port, '127.0.0.1');
  onTestFinished(() => void server.close());
  const [right, wrong] = ['a world', 'another'].map((text) => createHash('sha256').update(text).digest('hex'));
  const specWith = (sha256) => ({
    inputs: { world: { url: `http://127.0.0.1:${port}/room.ply`, sha256 } },
    setup: `touch ${dir}/started`,
    scene: { command: 'basename "$EPISODE_INPUT_WORLD"; cat "$EPISODE_INPUT_WORLD"' },
    teardown: `touch ${dir}/started`,
  });
  const failed = await stack.run(specWith(wrong));
  expect(failed).toMatchObject({ state: 'failed', reason: 'input_checksum', release: { verified: true } });
  for (const digest of [right, wrong]) expect(failed.message).toContain(digest);
  expect(existsSync(join(dir, 'started'))).toBe(false);

  const { id, inputs } = await stack.run(specWith(right));
  expect([await stack.log(id), inputs.world?.sha256]).toEqual(['room.ply\na world', right]);
});
