import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Instance } from '../../../src/host/inputs/instance.js';
import { scratch } from '../../support/scratch.js';
import { digestOf, MIB, openHost, serveFiles, sha256 } from './support.js';

const LARGE = MIB + 1;

async function setUp(size: number, config = {}) {
  const files = { a: randomBytes(size), b: randomBytes(size), c: randomBytes(size) };
  const server = await serveFiles(files);
  const [a, b, c] = Object.entries(files).map(([name, bytes]) => ({
    url: `${server.url}/${name}`,
    sha256: sha256(bytes),
  }));
  const host = await openHost({ config });
  const use = async (input, on = host) => {
    const { seen, path, release } = await on.get(input);
    expect(digestOf(path)).toBe(input.sha256);
    await release();
    return seen.cached;
  };
  return { host, server, use, a, b, c };
}

function overwrite(path: string) {
  fs.chmodSync(path, 0o644);
  fs.writeFileSync(path, 'spoilt', { flag: 'r+' });
}

const MISDEEDS = {
  appended: (path) => (fs.chmodSync(path, 0o644), fs.appendFileSync(path, 'more')),
  'changed it in place and reset its mtime': (path) => {
    const { atime, mtime } = fs.statSync(path);
    overwrite(path);
    fs.utimesSync(path, atime, mtime);
  },
  'replaced it': (path) => (fs.rmSync(path), fs.writeFileSync(path, 'other')),
  'moved it and changed it': (path) => (fs.renameSync(path, `${path}.old`), overwrite(`${path}.old`)),
  'wrote beside it': (path) => fs.writeFileSync(join(dirname(path), 'litter'), 'x'),
};

// The cache file gets an mtime of whole seconds first, since Node cannot set one back to the nanosecond.
describe.for([100, LARGE])('a file of %i bytes', (size) => {
  test.for(Object.keys(MISDEEDS))('is right after an earlier scene %s', async (misdeed) => {
    const { host, use, a } = await setUp(size);
    await use(a);
    fs.utimesSync(host.cacheFiles()[0], 1e9, 1e9);
    const first = await host.get(a);
    MISDEEDS[misdeed](first.path);
    await first.release();
    const { path } = await host.get(a);
    expect([digestOf(path), fs.readdirSync(dirname(path))]).toEqual([a.sha256, ['a']]);
  });

  test('is right after a scene changed it and its worker was killed', async () => {
    const { host, use, a } = await setUp(size);
    await use(a);
    fs.utimesSync(host.cacheFiles()[0], 1e9, 1e9);
    MISDEEDS['changed it in place and reset its mtime']((await host.get(a)).path);
    await use(a, await openHost({ dir: host.dir }));
  });

  test.for(['truncated', 'deleted'])('is fetched again after its cache file was %s', async (how) => {
    const { host, use, a } = await setUp(size);
    await use(a);
    const [file] = host.cacheFiles();
    fs.chmodSync(file, 0o644);
    if (how === 'deleted') fs.rmSync(file);
    else fs.truncateSync(file, 10);
    expect(await use(a)).toBe(false);
  });

  test('cannot be spoilt by an episode that runs at the same time', async () => {
    const { host, server, a } = await setUp(size);
    const [vandal, ...others] = await Promise.all([host.get(a), host.get(a), host.get(a)]);
    overwrite(vandal.path);
    others.push(await host.get(a));
    expect(others.map(({ path }) => digestOf(path))).toEqual([a.sha256, a.sha256, a.sha256]);
    expect(server.requests).toHaveLength(1);
  });

  test('has a private writable copy with `to`', async () => {
    const { host, use, a } = await setUp(size);
    const { path, workdir, release } = await host.get({ ...a, to: 'ckpt/$N.pt' }, { variables: { N: '7' } });
    expect([path, digestOf(path), fs.statSync(path).mode & 0o200]).toEqual([
      join(workdir, 'ckpt', '7.pt'),
      a.sha256,
      0o200,
    ]);
    fs.appendFileSync(path, 'more');
    await release();
    expect(await use(a)).toBe(true);
  });
});

test('a hit on a large file does not read it, also for the next worker', async () => {
  const { host, use, a } = await setUp(LARGE);
  const verify = vi.spyOn(Instance.prototype, 'verify');
  onTestFinished(() => verify.mockRestore());
  expect([await use(a), await use(a), await use(a)]).toEqual([false, true, true]);
  await host.inputs.close();
  expect(await use(a, await openHost({ dir: host.dir }))).toBe(true);
  expect(verify).not.toHaveBeenCalled();
});

test('a file that a scene only touched is hashed, not downloaded again', async () => {
  const { host, use, a } = await setUp(LARGE);
  const { path, release } = await host.get(a);
  fs.utimesSync(path, 1, 1);
  await release();
  expect(await use(a)).toBe(true);
});

test('episodes share one copy where the cache has no room for two', async () => {
  const { host, a } = await setUp(LARGE, { cacheSize: 3 * MIB });
  const episodes = await Promise.all([host.get(a), host.get(a)]);
  expect(episodes.map(({ path }) => digestOf(path))).toEqual([a.sha256, a.sha256]);
  expect(host.cacheFiles()).toHaveLength(1);
});

test('`to` may name a folder or $EPISODE_DIR, but not leave', async () => {
  const { host, a } = await setUp(100);
  const [workdir, own, outside] = [scratch(), scratch(), scratch()];
  fs.symlinkSync(outside, join(workdir, 'out'));
  const options = { workdir, variables: { EPISODE_DIR: own } };
  expect((await host.get({ ...a, to: 'data/' }, options)).path).toBe(join(workdir, 'data', 'a'));
  expect((await host.get({ ...a, to: '$EPISODE_DIR/' }, options)).path).toBe(join(own, 'a'));
  for (const to of ['../x', join(outside, 'x'), 'out/x']) {
    await expect(host.get({ ...a, to: '$TO' }, { workdir, variables: { TO: to } })).rejects.toMatchObject({
      reason: 'input_invalid',
    });
  }
  expect(fs.readdirSync(outside)).toEqual([]);
});

test('evicts the least recently used', async () => {
  const { use, a, b, c } = await setUp(100, { cacheSize: 250 });
  for (const input of [a, b, a, c]) await use(input);
  expect([await use(a), await use(c), await use(b)]).toEqual([true, true, false]);
});

test('never evicts what is in use, and returns to its limit afterwards', async () => {
  const { host, use, a, b } = await setUp(LARGE, { cacheSize: 100 });
  const running = await host.get(a);
  await use(b);
  expect(await use(a)).toBe(true);
  await running.release();
  await running.release();
  expect(host.cacheFiles()).toEqual([]);
});

test('a prefetch makes the episode a hit, and pushes out nothing that is wanted', async () => {
  const { host, use, a, b, c } = await setUp(100, { cacheSize: 250 });
  await use(a);
  for (const input of [b, c]) await host.prefetch(input);
  expect([await use(a), await use(b), await use(c)]).toEqual([true, true, false]);
});

test('a prefetch evicts what has not been used for long', async () => {
  const { host, use, a, b } = await setUp(100, { cacheSize: 150 });
  await use(a);
  vi.setSystemTime(Date.now() + 3_600_000);
  onTestFinished(() => void vi.useRealTimers());
  await host.prefetch(b);
  expect(await use(b)).toBe(true);
});

test('a prefetch without room does not fail the episode that joins it', async () => {
  const { host, use, a } = await setUp(LARGE, { cacheSize: 100 });
  expect(await Promise.all([host.prefetch(a), use(a)])).toEqual([undefined, false]);
});

test('a prefetch keeps its failures to itself', async () => {
  const { host, server } = await setUp(100);
  for (const url of [`${server.url}/missing`, `${server.url}/$UNSET`])
    await expect(host.prefetch(url)).resolves.toBeUndefined();
});

test('gc frees all that is not in use, and a dry run frees nothing', async () => {
  const { host, use, a, b } = await setUp(100);
  await host.get(a);
  await (await host.get(b.url)).release();
  expect(await host.inputs.gc({ dryRun: true })).toEqual({ freedBytes: 100, entries: 1 });
  expect(host.cacheFiles()).toHaveLength(2);
  expect(await host.inputs.gc({ dryRun: false })).toEqual({ freedBytes: 100, entries: 1 });
  expect(fs.readdirSync(join(host.dir, 'cache', 'v1', 'notes'))).toEqual([]);
  expect([await use(a), await use(b)]).toEqual([true, false]);
});

test('copies a large file into a folder on another file system', async (context) => {
  if (!fs.existsSync('/dev/shm')) context.skip('there is no /dev/shm');
  const inputsDir = fs.mkdtempSync('/dev/shm/showrunner-test-');
  onTestFinished(() => fs.rmSync(inputsDir, { recursive: true }));
  const { host, a } = await setUp(LARGE);
  expect(digestOf((await host.get(a, { inputsDir })).path)).toBe(a.sha256);
});
