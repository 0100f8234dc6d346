import type { Verb } from '../context.js';
import { clientOf, findRecords, isSweep, type AnyRecord } from '../records.js';
import { emitRecords, waitForAll } from './wait.js';

export const stop: Verb = (program, context) => {
  program
    .command('stop')
    .description('stop episodes or sweeps, and wait until their devices are back')
    .argument('<ids...>', 'ids, or prefixes of them')
    .option('--no-wait', 'return as soon as the request is taken')
    .option('--json', 'print the record, or a list of them')
    .action(async (ids: string[], flags: { wait: boolean; json?: boolean }) => {
      const transport = await context.connect();
      const known = await findRecords(transport, ids);
      // Whatever waits goes first, or each would be started by the stop of the one before it.
      const urgency = (record: AnyRecord): number => 2 * Number(record.state === 'queued') + Number(isSweep(record));
      const asked = new Map<string, AnyRecord>();
      for (const record of known.toSorted((a, b) => urgency(b) - urgency(a)))
        asked.set(record.id, await clientOf(transport, record).stop(record.id));
      const ordered = known.map((record) => asked.get(record.id) ?? record);
      emitRecords(flags, flags.wait ? await waitForAll(transport, ordered) : ordered);
    });
};
