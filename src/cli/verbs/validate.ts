import { counted } from '../../domain/report/format.js';
import type { Verb } from '../context.js';
import { withOverrides, type Overrides } from '../options.js';
import { emit } from '../print.js';

export const validate: Verb = (program) => {
  withOverrides(program.command('validate'))
    .description("check an episode's or a sweep's spec and its local files, without a server")
    .argument('[spec]', 'a spec file, or a folder with an episode.yaml', '.')
    .option('--json', 'print the spec with its defaults filled in')
    .action(async (file: string, flags: Overrides & { json?: boolean }) => {
      const { episodeSpecOf, isSweepDocument, readSpecDocument } = await import('../load-spec.js');
      const source = await readSpecDocument({ file, params: flags.param, sets: flags.set, cwd: process.cwd() });
      const valid = `${source.document.fileName} is valid`;
      if (!isSweepDocument(source.document)) return emit(flags, await episodeSpecOf(source), () => `${valid}.`);
      const { loadSweep } = await import('../load-sweep.js');
      const { spec, points } = await loadSweep(source, flags.param);
      emit(flags, spec, () => `${valid}: a sweep of ${counted(points, 'point')}.`);
    });
};
