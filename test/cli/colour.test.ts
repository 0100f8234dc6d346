import { execa } from 'execa';
import { expect, test } from 'vitest';
import { findProgram } from '../../src/os/find-program.js';

const PRINT = new URL('../../dist/cli/print.js', import.meta.url).href;
const CODE = `import { paint, print } from '${PRINT}'; print(paint.green('ok'));`;

/** Only what a case names is set, so that the caller's own NO_COLOR or CI cannot decide it. */
const only = (env) => ({ extendEnv: false, env: { PATH: process.env.PATH, TERM: 'xterm', ...env } });

test.for([{}, { CI: 'true' }, { CI: 'true', GITHUB_ACTIONS: 'true' }, { FORCE_COLOR: '1' }])(
  'a pipe gets no colour, given %j',
  async (env) => {
    const { stdout } = await execa(process.execPath, ['--input-type=module', '-e', CODE], only(env));
    expect(stdout).toBe('ok');
  },
);

test.for([
  { env: {}, shown: '\u001b[32mok\u001b[39m' },
  { env: { NO_COLOR: '1' }, shown: 'ok' },
  { env: { TERM: 'dumb' }, shown: 'ok' },
])('a terminal gets colour unless told otherwise, given $env', async ({ env, shown }, { skip }) => {
  skip(process.platform !== 'linux' || !(await findProgram('script', process.env)), "Needs util-linux's script.");
  const command = '"$NODE" --input-type=module -e "$CODE"';
  const { stdout } = await execa(
    'script',
    ['-qec', command, '/dev/null'],
    only({ ...env, NODE: process.execPath, CODE }),
  );
  expect(stdout).toBe(shown);
});
