import type { Transport } from '../../client/transport.js';
import { UsageError } from '../../domain/errors.js';
import type { Verb } from '../context.js';
import { exitStatusOf } from '../describe.js';
import { wholeNumber } from '../options.js';
import { emit, remark } from '../print.js';
import { clientOf, describeAny, findRecords, isSweep, type AnyRecord } from '../records.js';

export const wait: Verb = (program, context) => {
  program
    .command('wait')
    .description('wait for episodes or sweeps to end, and exit by the worst of their ends')
    .argument('<ids...>', 'ids, or prefixes of them')
    .option('--workers <count>', "wait only until this many of a sweep's workers are active", wholeNumber)
    .option('--json', 'print the record, or a list of them')
    .action(async (ids: string[], flags: { json?: boolean; workers?: number }) => {
      const transport = await context.connect();
      const known = await findRecords(transport, ids);
      const episode = known.find((record) => !isSweep(record));
      if (flags.workers !== undefined && episode)
        throw new UsageError(`--workers applies to sweeps, and ${episode.id} is an episode.`);
      const records = await waitForAll(transport, known, flags.workers);
      emitRecords(flags, records);
      process.exitCode = exitStatusOf(records);
    });
};

export async function waitForAll(transport: Transport, known: AnyRecord[], workers?: number): Promise<AnyRecord[]> {
  const records: AnyRecord[] = [];
  const options = { workers, onDisconnect: (error: Error): void => remark(`${error.message} Trying again.`) };
  for (const record of known)
    records.push(record.endedAt ? record : await clientOf(transport, record).wait(record.id, options));
  return records;
}

export function emitRecords(flags: { json?: boolean }, records: AnyRecord[]): void {
  emit(flags, records.length === 1 ? records[0] : records, () => records.map(describeAny).join('\n\n'));
}
