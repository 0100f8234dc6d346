// Installs the package as a user would, outside the checkout, and runs the example. Needs Linux, git and micromamba.
// Usage: node scripts/check-install.js [NODE/SOURCE/SCOPE ...], such as 24/git/global
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

/** Every pair of choices occurs once. */
const CASES = ['20.20/tarball/local', '24/tarball/global', '20.20/git/global', '24/git/local'];
const NOBODY = 65_534;
const CONSUMER = `
import { connect, Problem, type EpisodeRecord, type EpisodeSpec } from 'showrunner';
const spec: EpisodeSpec = { scene: { command: 'echo hello' } };
const { episodes } = await connect();
const record: EpisodeRecord = await episodes.wait((await episodes.submit(spec)).id);
// @ts-expect-error The types are real ones, and not \`any\`.
const wrong: number = record.state;
if (record.state !== 'succeeded') throw new Problem(500, 'check', String(wrong));
`;

const root = join(import.meta.dirname, '..');
const scratch = mkdtempSync(join(tmpdir(), 'showrunner-install-'));
const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
const [home, source] = [join(scratch, 'home'), join(scratch, 'source')];
const baseEnv = { ...networkSettings(), HOME: home, TMPDIR: join(scratch, 'tmp'), npm_config_update_notifier: 'false' };

try {
  copyCheckout();
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : CASES) {
    const startedAt = performance.now();
    try {
      check(name);
      console.log(`${name}: the example ran (${Math.round((performance.now() - startedAt) / 1000)} s)`);
    } catch (error) {
      console.error(`${name}: failed.`, error);
      process.exitCode = 1;
    }
  }
} finally {
  rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
}

/** @param {string} name */
function check(name) {
  const [version = '', from, scope] = name.split('/');
  const dir = join(scratch, name.replaceAll('/', '-'));
  const [project, prefix] = [join(dir, 'my project'), join(dir, 'prefix')];
  const bin = scope === 'global' ? join(prefix, 'bin') : join(project, 'node_modules', '.bin');
  const env = { PATH: `${bin}:${nodeFolder(version)}:${process.env.PATH}`, SHOWRUNNER_HOME: join(dir, 'state') };
  /** @param {string[]} words */
  const here = (...words) => asUser(words, project, env);
  asUser(['mkdir', '-p', project], scratch);
  assert(here('node', '--version').startsWith(`v${version}.`), `Node is not ${version}`);

  let what = from === 'git' ? `git+file://${source}` : tarball(env);
  // prepare.js says why this takes two steps.
  if (from === 'git' && scope === 'global')
    what = join(dir, asUser(['npm', 'pack', '--silent', what], dir, env).trim());
  if (scope === 'local') here('npm', 'init', '-y');
  const where = scope === 'global' ? ['-g', '--prefix', prefix] : [];
  here('npm', 'install', ...where, '--no-audit', '--no-fund', what);
  const { files } = JSON.parse(here('showrunner', 'init', '--json'));
  assert(String(files).includes('.gitignore'), `init wrote no .gitignore, only ${files}`);
  try {
    const { url } = JSON.parse(here('showrunner', 'up', '--port', '0', '--json'));
    const { state, release, result, outputs } = JSON.parse(here('showrunner', 'run', 'episode.yaml', '--json'));
    assert.deepEqual([state, release.verified, result.metrics.success], ['succeeded', true, true]);
    assert(outputs.length > 0, 'the example left no picture');
    if (scope === 'local') checkLibrary(project, here);
    assert.match(here('node', '-e', 'fetch(process.argv[1]).then((r) => r.text()).then(console.log)', url), /<html/);
  } finally {
    here('showrunner', 'down');
  }
  rmSync(dir, { recursive: true });
}

/** @param {string} project @param {(...words: string[]) => string} here */
function checkLibrary(project, here) {
  writeFileSync(join(project, 'consumer.mts'), CONSUMER);
  const tsc = join(root, 'node_modules', 'typescript', 'bin', 'tsc');
  const flags = ['--strict', '--module', 'nodenext', '--target', 'es2023', 'consumer.mts'];
  execFileSync(process.execPath, [tsc, ...flags], { cwd: project, stdio: 'inherit' });
  here('node', 'consumer.mjs');
  assert.match(here('node', '-p', 'require("showrunner/schemas/episode.json").title'), /episode spec/);
}

/** Packs once, from a fresh clone that has a stale file in dist/. @param {NodeJS.ProcessEnv} env */
function tarball(env) {
  const clone = join(scratch, 'clone');
  if (!existsSync(clone)) {
    asUser(['git', 'clone', '-q', source, clone], scratch);
    asUser(['mkdir', '-p', 'dist/stale'], clone);
    asUser(['touch', 'dist/stale/file.js'], clone);
    assert.doesNotMatch(asUser(['npm', 'pack', '--json'], clone, env), /stale/);
  }
  return join(clone, readdirSync(clone).find((name) => name.endsWith('.tgz')) ?? 'missing.tgz');
}

/** A repository of the working tree as it is now, committed or not. */
function copyCheckout() {
  const list = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  for (const file of execFileSync('git', list, { cwd: root, encoding: 'utf8' }).split('\0')) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(source, file));
  }
  for (const dir of [home, baseEnv.TMPDIR]) mkdirSync(dir);
  if (user.uid) execFileSync('chown', ['-R', `${NOBODY}:${NOBODY}`, scratch]);
  asUser(['git', 'init', '-q'], source);
  asUser(['git', 'add', '-A'], source);
  asUser(['git', '-c', 'user.name=check', '-c', 'user.email=check@localhost', 'commit', '-qm', 'Snapshot'], source);
}

/** @param {string} version */
function nodeFolder(version) {
  const isPrivate = user.uid && process.execPath.startsWith('/root/');
  if (process.version.startsWith(`v${version}.`) && !isPrivate) return dirname(process.execPath);
  const prefix = join(scratch, `node-${version}`);
  const create = ['micromamba', 'create', '-qy', '-p', prefix, '--override-channels', '-c', 'conda-forge'];
  if (!existsSync(prefix)) asUser([...create, `nodejs=${version}`], scratch);
  return join(prefix, 'bin');
}

/** Where this machine gets packages and whom it trusts. Anything with a password in it stays behind. */
function networkSettings() {
  const inherited = Object.entries(process.env).filter(([name]) => /_CERT|_CA_|CAINFO|_proxy$/i.test(name));
  const npm = ['registry', 'cafile'].map((key) => [
    `npm_config_${key}`,
    execFileSync('npm', ['config', 'get', key], { encoding: 'utf8' }).trim(),
  ]);
  return Object.fromEntries([...inherited, ...npm].filter(([, value]) => value && !/^null$|@/.test(value)));
}

/** @param {string[]} words @param {string} cwd @param {NodeJS.ProcessEnv} env */
function asUser([program = '', ...args], cwd, env = {}) {
  try {
    const all = { ...baseEnv, PATH: process.env.PATH, ...env };
    return execFileSync(program, args, { cwd, env: all, ...user, encoding: 'utf8', stdio: 'pipe', timeout: 1_200_000 });
  } catch (error) {
    const { message, stdout = '' } = /** @type {Error & { stdout?: string }} */ (error);
    throw new Error(`In ${cwd}: ${message.slice(0, 300)}\n…${message.slice(-3000)}\n${stdout.slice(-3000)}`);
  }
}
