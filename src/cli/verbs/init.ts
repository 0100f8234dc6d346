import { join, relative, resolve } from 'node:path';
import { UsageError } from '../../domain/errors.js';
import { PACKAGE_ROOT } from '../../os/package.js';
import { EXIT, type Verb } from '../context.js';
import { emit, remark } from '../print.js';

interface Flags {
  example: string;
  list?: boolean;
  install: boolean;
  json?: boolean;
}

export const init: Verb = (program) => {
  program
    .command('init')
    .description('start a project from an example; nothing is overwritten')
    .argument('[dir]', 'a new folder, or a project of yours', '.')
    .option('--example <name>', 'which example', 'navigate')
    .option('--list', 'list the examples')
    .option('--no-install', "do not install the example's npm packages")
    .option('--json', 'print what was written')
    .action(async (dir: string, flags: Flags) => {
      const { listExamples, scaffold } = await import('../scaffold.js');
      const examples = listExamples(PACKAGE_ROOT);
      if (flags.list) return emit(flags, examples, () => examples.join('\n'));
      if (!examples.includes(flags.example)) {
        throw new UsageError(`There is no example "${flags.example}". Choose from ${examples.join(', ')}.`);
      }
      const target = resolve(dir);
      const { files, folder, spec: specFile } = scaffold(PACKAGE_ROOT, flags.example, target);
      const place = join(target, folder);
      if (flags.install && files.includes(folder === '.' ? 'package.json' : `${folder}/package.json`))
        await installPackages(place);
      const spec = relative('.', join(target, specFile));
      const word = /^[\w./\\-]+$/.test(spec) ? spec : `"${spec}"`;
      const said = `Wrote the ${flags.example} example into ${place}. Run it with: showrunner run ${word}`;
      emit(flags, { dir: target, spec, files }, () => said);
    });
};

async function installPackages(cwd: string): Promise<void> {
  const { spawnSync } = await import('node:child_process');
  // npm is a .cmd file on Windows, which only a shell can start. Without the prefix it may pick a project above.
  const command = 'npm install --prefix . --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error';
  if (spawnSync(command, { cwd, shell: true, stdio: ['ignore', 2, 2] }).status === 0) return;
  remark(`The example's packages were not installed. Run "npm install" in ${cwd}.`);
  process.exitCode = EXIT.failed;
}
