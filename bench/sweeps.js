// Sweeps on the real stack, with every result on disk: trials a second, the scene's idle time, and growth with size.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { SweepsClient } from '../dist/client/sweeps.js';
import { residentMb, startStack, until } from './stack.js';

/** @typedef {import('./stack.js').Stack} Stack */
/** @typedef {{ measure: string, value: number, unit: string, peer?: number, target?: number }} Row */

const node = (/** @type {string} */ code) => [process.execPath, '-e', `const s = require('showrunner'); ${code}`];
const EMPTY = node('s.map(() => ({ success: true }))');
const BUSY = node(`s.map(() => {
  const from = performance.now();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  return { from, to: performance.now() };
})`);

/** @returns {Promise<Row[]>} */
export async function run() {
  const stack = await startStack({ devices: [2] });
  try {
    await measure(stack, 'scene', EMPTY, 10_000);
    const small = await measure(stack, 'scene', EMPTY, 10_000);
    const large = await measure(stack, 'scene', EMPTY, 100_000);
    await measure(stack, 'models', ['true'], 300, 1);
    const models = await measure(stack, 'models', ['true'], 2000, 1);
    const pair = await measure(stack, 'models', ['true'], 1000, 2);
    const busy = await measure(stack, 'scene', BUSY, 100);
    const { trials } = await new SweepsClient(stack.transport).trials(busy.id);
    const spans = trials.map(({ metrics }) => ({ from: Number(metrics.from), to: Number(metrics.to) }));
    const busyMs = spans.reduce((sum, { from, to }) => sum + to - from, 0);
    const wholeMs = (spans.at(-1)?.to ?? 0) - (spans[0]?.from ?? 0);
    const peer = await bareSpawnRate();
    /** @type {(key: 'pointUs' | 'serverMb' | 'workerMb', measure: string, unit: string) => Row} */
    const growth = (key, measure, unit) => ({
      measure: `${measure} at 100,000 points (peer: at 10,000)`,
      value: large[key],
      unit,
      peer: small[key],
    });
    return [
      { measure: 'Empty trials, reuse: scene', value: 1e6 / large.pointUs, unit: 'trials/s', target: 5000 },
      {
        measure: 'Empty trials, reuse: models, one worker (peer: a bare spawn loop in Node)',
        value: 1e6 / models.pointUs,
        unit: 'trials/s',
        peer,
        target: 100,
      },
      { measure: 'Empty trials, reuse: models, two workers', value: 1e6 / pair.pointUs, unit: 'trials/s' },
      { measure: 'Scene busy with 100 ms trials', value: (100 * busyMs) / wholeMs, unit: '%', target: 98 },
      growth('pointUs', 'Time per point', 'µs'),
      growth('serverMb', "Server's peak memory", 'MB'),
      growth('workerMb', "Worker's peak memory", 'MB'),
    ];
  } finally {
    await stack.close();
  }
}

/**
 * The time runs from the first worker's being active to the last result's being on disk.
 * @param {Stack} stack @param {'scene' | 'models'} reuse @param {string[]} command @param {number} points
 */
async function measure({ transport, serverPid, workerPids }, reuse, command, points, parallel = 1) {
  const sweeps = new SweepsClient(transport);
  const matrix = { seed: { from: 1, to: points } };
  const { id } = await sweeps.submit({ scene: { command }, sweep: { reuse, parallel, matrix } });
  let [startedAt, serverMb, workerMb] = [0, 0, 0];
  await until(async () => {
    const askedAt = performance.now();
    const record = await sweeps.get(id);
    if (record.errors > 0 || record.state === 'failed') throw new Error(`${id} went wrong: ${record.message}`);
    if (record.workers.every(({ state }) => state === 'starting')) startedAt = askedAt;
    serverMb = Math.max(serverMb, residentMb(serverPid));
    workerMb = Math.max(workerMb, residentMb(workerPids[0] ?? 0));
    return record.points.done === points;
  }, 50);
  const pointUs = (1000 * (performance.now() - startedAt)) / points;
  await sweeps.wait(id);
  return { id, pointUs, serverMb, workerMb };
}

async function bareSpawnRate(count = 200) {
  const startedAt = performance.now();
  for (let done = 0; done < count; done++) await promisify(execFile)('true');
  return (1000 * count) / (performance.now() - startedAt);
}
