import { InvalidArgumentError } from 'commander';
import { EpisodesClient } from '../../client/episodes.js';
import type { EpisodeFilter } from '../../domain/episode-filter.js';
import type { EpisodeRecord } from '../../domain/record.js';
import { LIVE_STATES, STATES, type State } from '../../domain/states.js';
import { formatDuration } from '../../domain/units.js';
import type { Verb } from '../context.js';
import { elapsedMs, paintState } from '../describe.js';
import { wholeNumber } from '../options.js';
import { emit, remark, table } from '../print.js';

const PAGE = 500;
const NOTE_WIDTH = 100;

export const ls: Verb = (program, context) => {
  program
    .command('ls')
    .description('list episodes, newest first')
    .option('--state <states>', 'only these, with commas between; "active" is all that have not ended', parseStates)
    .option('--host <id>', 'only those that ran on this host')
    .option('--name <name>', 'only those of this name')
    .option('--submitter <name>', "only this person's")
    .option('--sweep <id>', 'only those of this sweep')
    .option('-n, --limit <count>', 'how many', wholeNumber, 50)
    .option('--all', 'no limit')
    .option('--json', 'print a list of records')
    .action(async ({ json, all, limit, ...filter }: EpisodeFilter & { json?: boolean; all?: boolean }) => {
      const client = new EpisodesClient(await context.connect());
      const most = all ? Infinity : limit;
      const records: EpisodeRecord[] = [];
      let before: number | null | undefined;
      while (before !== null && records.length < most) {
        const page = await client.list({ ...filter, before, limit: Math.min(PAGE, most - records.length) });
        records.push(...page.episodes);
        before = page.next;
      }
      const colour = (cell: string, column: number): string => (column === 2 ? paintState(cell) : cell);
      emit({ json }, records, () =>
        records.length === 0
          ? 'No episodes.'
          : table(['ID', 'NAME', 'STATE', 'HOST', 'SUBMITTED', 'TOOK', 'NOTE'], records.map(row), colour),
      );
      if (before !== null) remark('There are more; see --limit and --all.');
    });
};

function parseStates(text: string): State[] {
  return text.split(',').flatMap((word) => {
    if (word === 'active') return LIVE_STATES;
    const state = STATES.find((known) => known === word);
    if (!state) throw new InvalidArgumentError(`Expected active, ${STATES.join(', ')}.`);
    return state;
  });
}

function row(record: EpisodeRecord): string[] {
  const { id, name, state, host, createdAt, endedAt, reason, message, progress, release } = record;
  const ago = `${formatDuration(Math.max(1000, elapsedMs({ createdAt, endedAt: null })))} ago`;
  const cause = state === 'failed' ? `${reason}: ${message?.split('\n')[0]}` : state === 'succeeded' ? '' : message;
  const note = `${release?.verified === false ? 'Release not verified. ' : ''}${progress === null ? (cause ?? '') : `${Math.round(progress * 100)}%`}`;
  const short = note.length > NOTE_WIDTH ? `${note.slice(0, NOTE_WIDTH - 1)}…` : note;
  return [id, name, state, host ?? '', ago, endedAt ? formatDuration(elapsedMs(record)) : '', short];
}
