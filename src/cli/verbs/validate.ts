import { isMap } from '../../domain/document/issues.js';
import { counted } from '../../domain/report/format.js';
import type { Verb } from '../context.js';
import { withOverrides, type Overrides } from '../options.js';
import { emit } from '../print.js';

const HOST_KEYS = ['id', 'pools', 'paths', 'inherit', 'runtimes', 'restricted'];

export const validate: Verb = (program) => {
  withOverrides(program.command('validate'))
    .description('check a spec and its local files, or a host config, without a server')
    .argument('[spec]', 'a spec file, or a folder with an episode.yaml', '.')
    .option('--json', 'print the spec with its defaults filled in')
    .action(async (file: string, flags: Overrides & { json?: boolean }) => {
      const { episodeSpecOf, isSweepDocument, readSpecDocument } = await import('../load-spec.js');
      const source = await readSpecDocument({ file, params: flags.param, sets: flags.set, cwd: process.cwd() });
      const valid = `${source.document.fileName} is valid`;
      if (isHostConfig(source.document.value) && file !== '-') {
        const { loadHostConfig } = await import('../../host/config.js');
        return emit(
          flags,
          await loadHostConfig(file),
          () => `${valid} as a host config. To try its devices and runtimes: showrunner doctor --config ${file}`,
        );
      }
      if (!isSweepDocument(source.document)) return emit(flags, await episodeSpecOf(source), () => `${valid}.`);
      const { loadSweep } = await import('../load-sweep.js');
      const { spec, points } = await loadSweep(source, flags.param);
      emit(flags, spec, () => `${valid}: a sweep of ${counted(points, 'point')}.`);
    });
};

function isHostConfig(value: unknown): boolean {
  return isMap(value) && !('scene' in value) && HOST_KEYS.some((key) => key in value);
}
