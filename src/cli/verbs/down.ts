import type { Verb } from '../context.js';
import { emit } from '../print.js';

export const down: Verb = (program, context) => {
  program
    .command('down')
    .description(
      'end the local server, and the worker that "up" started; its episodes end as host_shutdown, queued ones are kept',
    )
    .option('--json', 'print what was ended')
    .action(async (flags: { json?: boolean }) => {
      const { bringDown } = await import('../stack.js');
      const ended = await bringDown(context);
      emit(flags, { ended }, () =>
        ended.length > 0 ? `Ended the ${ended.join(' and the ')}.` : 'Nothing was running.',
      );
    });
};
