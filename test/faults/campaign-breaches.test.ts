// Each promise is broken on purpose, with real processes against the real stack, and the checker must say so.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { removeFolder } from '../support/scratch.js';
import { until } from '../support/stack.js';
import { check } from './campaign/checker/check.js';
import { awaitRest, readRecords } from './campaign/claims.js';
import type { Episode, Fault } from './campaign/evidence.js';
import { openLab, type Lab } from './campaign/lab.js';
import { signal } from './campaign/process-table.js';
import { identityOf } from './campaign/witness.js';
import { program } from './campaign/workloads.js';

// The breaches last until they have been seen, so these bounds can be short on any machine.
const bounds = { disconnectMs: 200, slackMs: 200 };

describe.skipIf(process.platform !== 'linux')('the checker, on Linux', () => {
  let lab: Lab;

  beforeAll(async () => {
    // Two workers that each believe the machine's one device to be theirs.
    lab = await openLab(['rig', 'twin'].map((id) => ({ id, devices: 1, machine: 'rig' })));
  });
  afterAll(async () => {
    await lab.close();
    removeFolder(lab.dir);
  });

  /** Starts an endless scene, and waits until it runs. */
  async function start(host = 'rig') {
    const { id } = await lab.episodes.submit({ host, scene: { command: program('scene', 0, 'endless') } });
    const scene = await until(() => lab.witness.live.find(({ episode, role }) => episode === id && role === 'scene'));
    const pairs = readFileSync(`/proc/${identityOf(scene).pid}/environ`, 'utf8').split('\0');
    const env = Object.fromEntries(pairs.filter(Boolean).map((pair) => pair.split(/=(.*)/s, 2)));
    return { id, scene, env };
  }

  async function stop(id: string) {
    await lab.episodes.stop(id);
    return lab.episodes.wait(id);
  }

  /** Starts a model for an episode from outside its guardian, as a system service does when a scene asks it to. */
  async function startOutside(env: NodeJS.ProcessEnv) {
    const [command, ...args] = program('daemon', 600_000);
    const child = spawn(command, args, { env, stdio: 'ignore' });
    const exited = once(child, 'exit');
    const end = async () => {
      child.kill('SIGKILL');
      await exited;
    };
    onTestFinished(end);
    const sighting = await until(() => lab.witness.live.find((one) => identityOf(one).pid === child.pid));
    return { sighting, end };
  }

  async function judge(ids: string[], faults: Fault[] = []) {
    const script = { reasons: ['completed'], finishers: 1 };
    const episodes: Episode[] = ids.map((id) => ({ id, script, records: [] }));
    await readRecords(lab, episodes);
    const processes = lab.witness.all.filter(({ episode }) => ids.includes(episode));
    const orders = ids.map((episode) => ({ verb: 'stop' as const, episode, at: 0 }));
    const rest = { ...(await awaitRest(lab, 0)), hosts: [], troubles: [] };
    return check({ bounds, processes, faults, orders, uploads: [], episodes, sweeps: [], hostReports: [], rest });
  }

  const breach = (promise: string, text: string) => ({ promise, what: expect.stringContaining(text) });

  test('finds nothing when two episodes take turns', async () => {
    const first = await start();
    await stop(first.id);
    const second = await start();
    await stop(second.id);
    expect(await judge([first.id, second.id])).toEqual([]);
  });

  test('sees two owners of one device', async () => {
    const [first, second] = [await start('rig'), await start('twin')];
    await Promise.all([stop(first.id), stop(second.id)]);
    expect(await judge([first.id, second.id])).toContainEqual(breach('one owner', `while scene ${first.scene.id}`));
  });

  test('sees a process that outlived a verified receipt', async () => {
    const { id, env } = await start();
    const { sighting, end } = await startOutside(env);
    const { release } = await stop(id);
    await until(() => sighting.until > Date.parse(release.at));
    await end();
    expect(await judge([id])).toEqual([breach('nothing is left', `daemon ${sighting.id}`)]);
  });

  test('sees a scene that outlived its frozen worker', async () => {
    const { id, scene } = await start();
    const { worker } = lab.hosts[0];
    const frozen = [worker.process, ...worker.guardians];
    signal(frozen, 'SIGSTOP');
    const at = Date.now();
    await until(() => scene.until > at + bounds.disconnectMs + bounds.slackMs);
    const healedAt = Date.now();
    signal(frozen, 'SIGCONT');
    await stop(id);

    // The checker is not told that the guardians were frozen too, and so takes them to have failed.
    const fault = { kind: 'freeze', hosts: ['rig'], fatal: false, at, healedAt, endedAt: healedAt };
    expect(await judge([id], [{ ...fault, parts: ['worker'] }])).toContainEqual(
      breach('no unowned work', `scene ${scene.id}`),
    );
    expect(await judge([id], [{ ...fault, parts: ['worker', 'guardian'] }])).toEqual([]);
  });

  test('sees a killed scene that was called a success', async () => {
    const { id, scene, env } = await start();
    writeFileSync(env.EPISODE_RESULT, '{"outcome": "succeeded"}');
    signal([identityOf(scene)], 'SIGKILL');
    await lab.episodes.wait(id);
    expect(await judge([id])).toEqual([breach('one true verdict', 'its scene never finished')]);
  });

  test('sees a process that runs between episodes', async () => {
    const { id, env } = await start();
    await stop(id);
    const { sighting } = await startOutside(env);
    expect(await judge([id])).toContainEqual(breach('idle costs nothing', `daemon ${sighting.id}`));
  });
});
