import { readFile } from 'node:fs/promises';
import { openTransport } from '../../client/pinned.js';
import type { Verb } from '../context.js';
import { portNumber, wholeNumber } from '../options.js';
import { emit } from '../print.js';
import { signInLink } from '../sign-in.js';
import type { UpOptions } from '../stack.js';

export const up: Verb = (program, context) => {
  program
    .command('up')
    .description('start Temporal, the server and a host on this machine, in the background')
    .option('--port <n>', "the API's port; 0 takes free ports throughout", portNumber)
    .option('--devices <n>', 'how many devices the host offers', wholeNumber)
    .option('--config <file>', "the host's config")
    .option('--json', 'print server.json, and the sign-in link as signInUrl')
    .action(async (flags: UpOptions & { json?: boolean }) => {
      const { bringUp } = await import('../stack.js');
      const file = await bringUp(context, flags);
      // Not `context.connect()`, which may lead to another server than the one just started.
      const token = (await readFile(file.tokenFile, 'utf8')).trim();
      const { url: signInUrl } = await signInLink(await openTransport({ ...file, token }));
      emit(flags, { ...file, signInUrl }, ({ url, temporal }) =>
        [
          `Server       ${url}`,
          `Sign in      ${signInUrl}`,
          `Temporal UI  ${temporal.ui ?? 'not known'}`,
          'The link works once; "showrunner open" gives another. End it all with: showrunner down',
        ].join('\n'),
      );
    });
};
