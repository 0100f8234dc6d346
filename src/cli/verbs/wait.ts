import { EpisodesClient } from '../../client/episodes.js';
import type { EpisodeRecord } from '../../domain/record.js';
import type { Verb } from '../context.js';
import { describeRecord, exitStatusOf } from '../describe.js';
import { emit, remark } from '../print.js';

export const wait: Verb = (program, context) => {
  program
    .command('wait')
    .description('wait for episodes to end, and exit by the worst of their ends')
    .argument('<ids...>', 'ids, or prefixes of them')
    .option('--json', 'print the record, or a list of them')
    .action(async (ids: string[], flags: { json?: boolean }) => {
      const records = await waitForAll(new EpisodesClient(await context.connect()), ids);
      emitRecords(flags, records);
      process.exitCode = exitStatusOf(records);
    });
};

export async function waitForAll(client: EpisodesClient, ids: string[]): Promise<EpisodeRecord[]> {
  const records: EpisodeRecord[] = [];
  // A mistyped id is refused before the first long wait.
  for (const id of ids) records.push(await client.get(id));
  const onDisconnect = (error: Error): void => remark(`${error.message} Trying again.`);
  for (const [index, { id, endedAt }] of records.entries())
    if (!endedAt) records[index] = await client.wait(id, { onDisconnect });
  return records;
}

export function emitRecords(flags: { json?: boolean }, records: EpisodeRecord[]): void {
  emit(flags, records.length === 1 ? records[0] : records, () => records.map(describeRecord).join('\n\n'));
}
