import type { Verb } from '../context.js';
import { portNumber, wholeNumber } from '../options.js';
import { emit } from '../print.js';
import type { UpOptions } from '../stack.js';

export const up: Verb = (program, context) => {
  program
    .command('up')
    .description('start Temporal, the server and a host on this machine, in the background')
    .option('--port <n>', "the API's port; 0 takes free ports throughout", portNumber)
    .option('--devices <n>', 'how many devices the host offers', wholeNumber)
    .option('--config <file>', "the host's config")
    .option('--json', 'print server.json')
    .action(async (flags: UpOptions & { json?: boolean }) => {
      const { bringUp } = await import('../stack.js');
      emit(flags, await bringUp(context, flags), ({ url, temporal }) =>
        [`Server       ${url}`, `Temporal UI  ${temporal.ui ?? 'not known'}`, 'End it all with: showrunner down'].join(
          '\n',
        ),
      );
    });
};
