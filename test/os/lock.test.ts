import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, linkSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { isLocked, readNote, tryLock } from '../../src/os/lock.js';
import { asNobody } from '../host/guardian/support.js';
import { scratch } from '../support/scratch.js';

/** Runs code that has `lock` and `path` in another process, and gives the first thing it prints. */
async function other(path, code, prefix = []) {
  const module = new URL('../../dist/os/lock.js', import.meta.url).href;
  const script = `import * as lock from '${module}'; const path = process.argv[1]; ${code}`;
  const [program, ...args] = [...prefix, process.execPath, '--input-type=module', '-e', script, path];
  const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  const kill = async () => {
    child.kill('SIGKILL');
    await exited;
  };
  onTestFinished(kill);
  return { printed: String(await once(child.stdout, 'data')).trim(), kill };
}

test('a lock has one holder, and its note outlasts it', () => {
  const path = join(scratch(), 'new', 'host.lock');
  expect([isLocked(path), readNote(path), existsSync(path)]).toEqual([false, undefined, false]);
  const first = tryLock(path);
  first.setNote('a much longer note');
  first.setNote('short');
  expect([tryLock(path), isLocked(path), readNote(path)]).toEqual([undefined, true, 'short']);
  first.release();
  const second = tryLock(path);
  first.release();
  expect([isLocked(path), readNote(path)]).toEqual([true, 'short']);
  second.release();
});

test("a killed holder's lock is free, although its child lives", async () => {
  const path = join(scratch(), 'host.lock');
  const holder = await other(
    path,
    `lock.tryLock(path);
     const { spawn } = await import('node:child_process');
     console.log(String(spawn(process.execPath, ['-e', 'setTimeout(() => {}, 987e3)'], { detached: true }).pid));`,
  );
  onTestFinished(() => void process.kill(Number(holder.printed)));
  expect(isLocked(path)).toBe(true);
  await holder.kill();
  expect(isLocked(path)).toBe(false);
});

test('probing never makes a taker fail', async () => {
  const path = join(scratch(), 'host.lock');
  await other(path, `(await import('node:fs')).writeSync(1, 'probing'); for (;;) lock.isLocked(path);`);
  for (let round = 0; round < 1000; round++) {
    const lock = tryLock(path);
    expect(lock).toBeDefined();
    lock.release();
  }
});

test('another user takes, and writes in, a lock in a shared folder', async (context) => {
  const prefix = asNobody(context);
  const path = join(scratch(), 'gpu.lock');
  chmodSync(join(path, '..'), 0o1777);
  tryLock(path).release();
  await other(path, `lock.tryLock(path).setNote('theirs'); console.log('held'); setInterval(() => {}, 1000);`, prefix);
  expect([tryLock(path), readNote(path)]).toEqual([undefined, 'theirs']);
});

test('a link or a FIFO in place of the lock is refused', (context) => {
  if (process.platform === 'win32') context.skip('needs POSIX links');
  const dir = scratch({ precious: 'data' });
  symlinkSync(join(dir, 'precious'), join(dir, 'symbolic'));
  symlinkSync(join(dir, 'absent'), join(dir, 'dangling'));
  linkSync(join(dir, 'precious'), join(dir, 'hard'));
  spawnSync('mkfifo', [join(dir, 'fifo')]);
  for (const name of ['symbolic', 'dangling', 'hard', 'fifo']) {
    expect(() => tryLock(join(dir, name))).toThrow(/symbolic link|not a plain file/);
    expect(() => readNote(join(dir, name))).toThrow('Cannot read the lock');
  }
  expect([readFileSync(join(dir, 'precious'), 'utf8'), existsSync(join(dir, 'absent'))]).toEqual(['data', false]);
});
