import { EpisodesClient } from '../../client/episodes.js';
import type { Verb } from '../context.js';
import { describeRecord } from '../describe.js';
import { emit } from '../print.js';

export const show: Verb = (program, context) => {
  program
    .command('show')
    .description("print an episode's record")
    .argument('<id>', 'an id, or a prefix of one')
    .option('--json', 'print all of it, as JSON')
    .action(async (id: string, flags: { json?: boolean }) => {
      emit(flags, await new EpisodesClient(await context.connect()).get(id), describeRecord);
    });
};
