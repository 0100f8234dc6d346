import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadHostConfig, resolveSecrets } from '../../src/host/config.js';
import { describeMachine, freeDiskBytes } from '../../src/host/machine.js';
import { scratch } from '../support/scratch.js';

const load = (yaml, files = {}) => loadHostConfig(join(scratch({ 'host.yaml': yaml, ...files }), 'host.yaml'));

test('no file and an empty file both give the defaults', async () => {
  expect(await load('# nothing yet\n')).toMatchObject(await loadHostConfig());
});

test('paths count from the file, and ~ is the home folder', async () => {
  const config = await load(
    `paths: { data: data }
lockDir: ~/locks
setup: [[./mount.sh]]
runtimes:
  a: { launcher: [./python.sh, ./kept], scripts: run.py, assets: assets.sha256, conda: robots }
  b: { launcher: python, venv: .venv, cwd: . }
  c: { launcher: $ISAAC/python.sh, conda: envs/c }`,
    { 'data/x': '' },
  );
  const at = (path) => join(config.dir, path);
  expect(config).toMatchObject({
    paths: { data: at('data') },
    lockDir: join(homedir(), 'locks'),
    setup: [{ command: [at('mount.sh')] }],
    runtimes: {
      a: {
        launcher: [at('python.sh'), './kept'],
        scripts: [at('run.py')],
        assets: at('assets.sha256'),
        conda: 'robots',
      },
      b: { launcher: ['python'], venv: at('.venv'), cwd: config.dir },
      c: { launcher: ['$ISAAC/python.sh'], conda: at('envs/c') },
    },
  });
});

test.each([
  ['paths:\n  data: nowhere', 3, 'nowhere does not exist'],
  ['paths:\n  data: host.yaml', 3, 'is not a folder'],
  ['devices: [1, 1]', 2, 'listed twice'],
  ['probeInterval: 0', 2, 'above zero'],
  ['restricted: true', 2, 'needs a runtime with a fixed command'],
  ['setup:\n  - { command: x, runtime: gone }', 3, 'no runtime "gone"'],
  ['runtimes:\n  a:\n    models:\n      m: { command: x, after: n }', 5, 'no model "n"'],
])('refuses %j at its line', async (yaml, line, message) => {
  await expect(load(`id: rig\n${yaml}`)).rejects.toMatchObject({
    issues: [{ line, message: expect.stringContaining(message) }],
  });
});

test('secrets come from variables and files, and a missing one is refused by name', async () => {
  const config = await load('secrets: { A: { env: SOURCE }, B: { file: b }, C: { file: gone } }', {
    b: '\uFEFFtwo \r\n',
  });
  expect(await resolveSecrets(config, { SOURCE: 'one' }, ['A', 'B'])).toEqual({ A: 'one', B: 'two ' });
  for (const name of ['A', 'C', 'constructor']) {
    await expect(resolveSecrets(config, {}, [name])).rejects.toMatchObject({
      reason: 'refused',
      message: expect.stringContaining(`the secret ${name}:`),
    });
  }
});

test('a machine tells its desktop and its free disk', async () => {
  expect(describeMachine({}).desktop).toBe(false);
  expect(describeMachine({ DISPLAY: ':0', SESSIONNAME: 'Console', TERM_PROGRAM: 'Terminal' }).desktop).toBe(true);
  expect(await freeDiskBytes(scratch())).toBeGreaterThan(1024 ** 2);
});
