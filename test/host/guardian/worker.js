// A stand-in for a worker. It opens one cell and prints its trace. When stdin ends, it closes and prints the proof.
import { once } from 'node:events';
import { join } from 'node:path';
import { GuardianPool } from '../../../dist/host/guardian/pool.js';
import { bootClockMs } from '../../../dist/os/boot-clock.js';

const { key, dir, command, cgroups, locks, outsider, disconnectMs } = JSON.parse(process.argv[2]);
const pool = new GuardianPool({ key, env: process.env, cgroups });
const cell = await pool.open({ dir, locks });
if (outsider) await cell.adopt(outsider);
const log = { logFile: join(dir, 'scene.log'), logLimit: { headBytes: 1000, tailBytes: 1000 } };
await cell.spawn({ name: 'scene', command, env: { PATH: process.env.PATH }, cwd: dir, ...log });
if (disconnectMs) {
  const renew = () => cell.renew(bootClockMs() + disconnectMs);
  renew();
  setInterval(renew, 50).unref();
}
console.log(JSON.stringify(cell.trace));

await once(process.stdin.resume(), 'end');
console.log(JSON.stringify(await cell.close(0)));
await pool.close();
