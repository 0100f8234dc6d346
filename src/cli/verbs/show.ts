import type { Verb } from '../context.js';
import { emit } from '../print.js';
import { describeAny, findRecord } from '../records.js';

export const show: Verb = (program, context) => {
  program
    .command('show')
    .description("print an episode's or a sweep's record")
    .argument('<id>', 'an id, or a prefix of one')
    .option('--json', 'print all of it, as JSON')
    .action(async (id: string, flags: { json?: boolean }) => {
      emit(flags, await findRecord(await context.connect(), id), describeAny);
    });
};
