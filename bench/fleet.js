// 32 hosts of 8 virtual devices, all on this machine.
import { writeFileSync } from 'node:fs';
import { listProcesses } from '../dist/os/process-identity.js';
import { cpuMsOf, startStack, until } from './stack.js';
import { newFile, stamp, stampsIn } from './timing.js';

const HOSTS = 32;
const DEVICES = 8;
const EPISODES = 512;
const SUBMITTERS = 8;

/** @returns {Promise<import('./run.js').Row[]>} */
export async function run() {
  const stack = await startStack({ devices: Array(HOSTS).fill(DEVICES) });
  try {
    const { episodes } = stack;
    /** @param {number} count @param {string} command */
    const submit = async (count, command) => {
      /** @type {string[]} */
      const ids = [];
      const submitter = async () => {
        while (count-- > 0)
          ids.push((await episodes.submit({ scene: { command }, timeouts: { disconnect: '10m' } })).id);
      };
      await Promise.all(Array.from({ length: SUBMITTERS }, submitter));
      return ids;
    };
    /** @param {string[]} ids */
    const finish = async (ids) => {
      const records = [];
      for (const id of ids) records.push(await episodes.wait(id));
      const failed = records.find(({ state }) => state !== 'succeeded');
      if (failed) throw new Error(`${failed.id} ended as ${failed.state}: ${failed.message}`);
      return records;
    };

    // First every device is taken at once, which also starts a guardian for each.
    const [held, gate] = [newFile(), newFile()];
    const holders = await submit(HOSTS * DEVICES, `${stamp(held)}; until [ -e ${gate} ]; do sleep 10; done`);
    await until(() => stampsIn(held).length === HOSTS * DEVICES, 500);
    writeFileSync(gate, '');
    const used = new Set((await finish(holders)).map(({ host, devices }) => `${host} ${devices.join()}`)).size;

    const [startedAt, before] = [performance.now(), cpuMs(stack)];
    await finish(await submit(EPISODES, 'true'));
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
