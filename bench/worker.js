// What a worker costs when idle, and whether it grows with use.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { listProcesses } from '../dist/os/process-identity.js';
import { cpuMsOf, residentMb, startStack } from './stack.js';

const SETTLE_MS = 40_000;
const WATCH_MS = 20_000;

/** @returns {Promise<import('./run.js').Row[]>} */
export async function run() {
  const stack = await startStack({ devices: [2] });
  const {
    episodes,
    workerPids: [pid = 0],
  } = stack;
  const idle = async () => {
    await sleep(SETTLE_MS);
    const before = cpuMsOf(pid);
    await sleep(WATCH_MS);
    return {
      memory: residentMb(pid),
      cpu: (100 * (cpuMsOf(pid) - before)) / WATCH_MS,
      guardians: listProcesses().reduce((sum, other) => sum + (other.parent === pid ? residentMb(other.pid) : 0), 0),
      handles: readdirSync(`/proc/${pid}/fd`).length,
      disk: parseInt(execFileSync('du', ['-sk', join(stack.home, 'hosts')], { encoding: 'utf8' })),
    };
  };
  /** @param {number} count */
  const work = async (count) => {
    let left = count;
    const lane = async () => {
      while (left-- > 0)
        await episodes.wait(
          (await episodes.submit({ scene: { command: 'echo a line | tee out.txt' }, outputs: ['out.txt'] })).id,
        );
    };
    await Promise.all([lane(), lane(), lane(), lane()]);
  };
  try {
    const fresh = await idle();
    await work(500);
    const warm = await idle();
    await work(1500);
    const used = await idle();
    /** @param {string} measure @param {keyof typeof fresh} key @param {string} unit */
    const growth = (measure, key, unit) => ({
      measure: `${measure} after 2,000 episodes`,
      value: used[key],
      unit,
      peer: `fresh ${fresh[key].toFixed(0)}; after 500: ${warm[key].toFixed(0)}`,
    });
    return [
      {
        measure: 'An idle worker, resident',
        value: fresh.memory,
        unit: 'MB',
        peer: `its spare guardian: ${fresh.guardians.toFixed(0)}`,
        target: 130,
      },
      { measure: 'An idle worker, processor', value: fresh.cpu, unit: '% of a core', target: 1 },
      growth('Resident', 'memory', 'MB'),
      growth('Open handles', 'handles', 'handles'),
      growth('Disk', 'disk', 'KiB'),
    ];
  } finally {
    await stack.close();
  }
}
