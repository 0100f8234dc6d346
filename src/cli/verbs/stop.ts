import { EpisodesClient } from '../../client/episodes.js';
import type { Verb } from '../context.js';
import { emitRecords, waitForAll } from './wait.js';

export const stop: Verb = (program, context) => {
  program
    .command('stop')
    .description('stop episodes, and wait until their devices are back')
    .argument('<ids...>', 'ids, or prefixes of them')
    .option('--no-wait', 'return as soon as the request is taken')
    .option('--json', 'print the record, or a list of them')
    .action(async (ids: string[], flags: { wait: boolean; json?: boolean }) => {
      const client = new EpisodesClient(await context.connect());
      const known = [];
      for (const id of ids) known.push(await client.get(id));
      // The queued go first, or each would be started by the stop of the one before it.
      const asked = new Map<string, (typeof known)[number]>();
      for (const { id } of known.toSorted((a, b) => Number(b.state === 'queued') - Number(a.state === 'queued'))) {
        asked.set(id, await client.stop(id));
      }
      const ordered = known.map((record) => asked.get(record.id) ?? record);
      emitRecords(
        flags,
        flags.wait
          ? await waitForAll(
              client,
              ordered.map(({ id }) => id),
            )
          : ordered,
      );
    });
};
