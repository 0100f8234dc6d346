import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
import { UsageError } from '../../domain/errors.js';
import { PACKAGE_ROOT } from '../../os/package.js';
import type { Verb } from '../context.js';
import { emit, remark } from '../print.js';

const EXAMPLES = join(PACKAGE_ROOT, 'examples');

export const init: Verb = (program) => {
  program
    .command('init')
    .description('start a project from an example')
    .argument('[dir]', 'where to put it', '.')
    .option('--example <name>', 'which example', 'navigate')
    .option('--no-install', "do not install the example's npm packages")
    .option('--json', 'print what was written')
    .action((dir: string, flags: { example: string; install: boolean; json?: boolean }) => {
      const examples = readdirSync(EXAMPLES).filter((name) => existsSync(join(EXAMPLES, name, 'episode.yaml')));
      if (!examples.includes(flags.example)) {
        throw new UsageError(`There is no example "${flags.example}". Choose from ${examples.join(', ')}.`);
      }
      const [source, target] = [join(EXAMPLES, flags.example), resolve(dir)];
      const files = readdirSync(source).filter((name) => name !== 'node_modules');
      const clashes = files.filter((name) => existsSync(join(target, name)));
      if (clashes.length > 0)
        throw new UsageError(`${target} already has ${clashes.join(', ')}. Nothing was written; name a new folder.`);
      cpSync(source, target, {
        recursive: true,
        filter: (path) => path === source || basename(path) !== 'node_modules',
      });
      if (flags.install && files.includes('package.json')) installPackages(target);
      const spec = relative('.', join(target, 'episode.yaml'));
      emit(
        flags,
        { dir: target, spec, files },
        () => `Wrote the ${flags.example} example. Run it with: showrunner run ${spec}`,
      );
    });
};

function installPackages(cwd: string): void {
  // npm is a .cmd file on Windows, which only a shell can start.
  const command = 'npm install --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error';
  const { status } = spawnSync(command, { cwd, shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) remark(`The example's packages were not installed. Run "npm install" in ${cwd}.`);
}
