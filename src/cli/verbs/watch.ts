import { EpisodesClient } from '../../client/episodes.js';
import type { Verb } from '../context.js';
import { follow } from '../follow.js';

export const watch: Verb = (program, context) => {
  program
    .command('watch')
    .description('follow an episode, as "run" does after submitting it')
    .argument('<id>', 'an id, or a prefix of one')
    .option('--json', 'print the record')
    .action(async (id: string, flags: { json?: boolean }) => {
      const transport = await context.connect();
      await follow(transport, await new EpisodesClient(transport).get(id), flags);
    });
};
