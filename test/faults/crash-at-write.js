// Preloaded into a worker. Kills it at the CRASH_AT-th moment just before or after a change to one journal entry: a
// new one or, with CRASH_IN_RECOVERY, one that an earlier worker left.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const { CRASH_AT, CRASH_IN_RECOVERY } = process.env;
const moments = new Map();

for (const name of ['rename', 'rm']) {
  const original = fs.promises[name];
  fs.promises[name] = async (...args) => {
    const file = String(name === 'rename' ? args[1] : args[0]);
    const isWanted = /journal[/\\]\w+\.json$/.test(file) && fs.existsSync(file) === Boolean(CRASH_IN_RECOVERY);
    if (isWanted && !moments.has(file)) moments.set(file, 0);
    pass(file);
    await original(...args);
    pass(file);
  };
}
syncBuiltinESMExports();

function pass(file) {
  if (!moments.has(file)) return;
  moments.set(file, moments.get(file) + 1);
  if (moments.get(file) === Number(CRASH_AT)) process.kill(process.pid, 'SIGKILL');
}
