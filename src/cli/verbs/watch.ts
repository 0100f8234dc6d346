import type { Verb } from '../context.js';
import { follow } from '../follow.js';
import { followSweep } from '../follow-sweep.js';
import { findRecord, isSweep } from '../records.js';

export const watch: Verb = (program, context) => {
  program
    .command('watch')
    .description('follow an episode or a sweep, as "run" and "sweep" do after submitting it')
    .argument('<id>', 'an id, or a prefix of one')
    .option('--json', 'print the record')
    .action(async (id: string, flags: { json?: boolean }) => {
      const transport = await context.connect();
      const record = await findRecord(transport, id);
      await (isSweep(record) ? followSweep(transport, record, flags) : follow(transport, record, flags));
    });
};
