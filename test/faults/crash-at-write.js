// Preloaded into a worker. Kills it at the CRASH_AT-th moment just before or after a change to a new journal entry.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const moments = new Map();

for (const name of ['rename', 'rm']) {
  const original = fs.promises[name];
  fs.promises[name] = async (...args) => {
    const file = String(name === 'rename' ? args[1] : args[0]);
    if (/journal[/\\]\w+\.json$/.test(file) && !fs.existsSync(file) && !moments.has(file)) moments.set(file, 0);
    pass(file);
    await original(...args);
    pass(file);
  };
}
syncBuiltinESMExports();

function pass(file) {
  if (!moments.has(file)) return;
  moments.set(file, moments.get(file) + 1);
  if (moments.get(file) === Number(process.env.CRASH_AT)) process.kill(process.pid, 'SIGKILL');
}
