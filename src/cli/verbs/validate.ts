import type { Verb } from '../context.js';
import { withOverrides, type Overrides } from '../options.js';
import { emit } from '../print.js';

export const validate: Verb = (program) => {
  withOverrides(program.command('validate'))
    .description('check a spec and its local files, without a server')
    .argument('<spec>', 'a spec file, or a folder with an episode.yaml')
    .option('--json', 'print the spec with its defaults filled in')
    .action(async (file: string, flags: Overrides & { json?: boolean }) => {
      const { loadSpec } = await import('../load-spec.js');
      const { spec } = await loadSpec({ file, params: flags.param, sets: flags.set, cwd: process.cwd() });
      emit(flags, spec, () => `${file} is valid.`);
    });
};
