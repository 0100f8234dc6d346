// 32 hosts of 8 virtual devices, all on this machine.
import { writeFileSync } from 'node:fs';
import { listProcesses } from '../dist/os/process-identity.js';
import { cpuMsOf, startStack, until } from './stack.js';
import { newFile, stamp, stampsIn } from './timing.js';

const HOSTS = 32;
const DEVICES = 8;
const EPISODES = 1024;

/** @returns {Promise<import('./run.js').Row[]>} */
export async function run() {
  const stack = await startStack({ devices: Array(HOSTS).fill(DEVICES) });
  try {
    const { episodes } = stack;
    const timeouts = { disconnect: '10m' };
    // First every device is taken at once, which also starts a guardian for each.
    const [held, gate, ends] = [newFile(), newFile(), newFile()];
    const holders = [];
    for (let count = 0; count < HOSTS * DEVICES; count++) {
      holders.push(
        (
          await episodes.submit({
            scene: { command: `${stamp(held)}; until [ -e ${gate} ]; do sleep 5; done` },
            timeouts,
          })
        ).id,
      );
    }
    await until(() => stampsIn(held).length === HOSTS * DEVICES, 500);
    const records = await Promise.all(holders.map((id) => episodes.get(id)));
    const used = new Set(records.map(({ host, devices }) => `${host} ${devices.join()}`)).size;

    const ids = [];
    for (let count = 0; count < EPISODES; count++)
      ids.push((await episodes.submit({ scene: { command: stamp(ends) }, timeouts })).id);
    writeFileSync(gate, '');
    await until(() => stampsIn(ends).length > 0);
    const [startedAt, before] = [performance.now(), cpuMs(stack)];
    for (const id of ids.toReversed()) {
      const { state, message } = await episodes.wait(id);
      if (state !== 'succeeded') throw new Error(`${id} ended as ${state}: ${message}`);
    }
    const [elapsedMs, after] = [performance.now() - startedAt, cpuMs(stack)];
    const shares = Object.entries(after).map(
      ([part, ms]) => `${part} ${((ms - (before[part] ?? 0)) / EPISODES).toFixed(0)}`,
    );
    return [
      { measure: `Devices in use at once, of ${HOSTS * DEVICES}`, value: used, unit: 'devices' },
      {
        measure: 'Trivial episodes',
        value: (1000 * EPISODES) / elapsedMs,
        unit: 'a second',
        peer: `CPU ms an episode: ${shares.join(', ')}`,
      },
    ];
  } finally {
    await stack.close();
  }
}

/** @param {import('./stack.js').Stack} stack @returns {Record<string, number>} */
function cpuMs({ serverPid, workerPids }) {
  const all = listProcesses();
  /** @param {number[]} parents */
  const childrenOf = (parents) => all.filter(({ parent }) => parents.includes(parent)).map(({ pid }) => pid);
  /** @param {number[]} pids */
  const total = (pids) => pids.reduce((sum, pid) => sum + cpuMsOf(pid), 0);
  return {
    Temporal: total(childrenOf(childrenOf([serverPid]))),
    server: total([serverPid]),
    workers: total(workerPids),
  };
}
