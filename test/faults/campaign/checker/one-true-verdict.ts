import type { EpisodeRecord } from '../../../../src/domain/record.js';
import type { Evidence, Part, Sighting } from '../evidence.js';
import { faultsOn, nameOf, timeOf, type Case } from './cases.js';

const REASON_OF_ORDER = { stop: 'stop_requested', cancel: 'cancelled', terminate: 'terminated', reset: 'reset' };
const REASONS_OF_PART: Partial<Record<Part, string[]>> = {
  download: ['input_download', 'input_checksum'],
  // A program that could not write fails in its own way, and the disk may have room again when the host looks.
  disk: ['disk_full', 'setup_failed', 'model_startup', 'scene_failed'],
};

/** Every episode ends once, for a cause that really happened, and finished work is kept. */
export function* oneTrueVerdict(evidence: Evidence, cases: Case[]) {
  for (const { id, records } of evidence.episodes) {
    if (records.length !== 1) yield `${id} was accepted, and has ${records.length} records.`;
    else if (!records[0].endedAt) yield `${id} never ended: it is ${records[0].state}.`;
  }
  for (const one of cases) {
    yield* endsOnce(one);
    yield* hasTrueCause(evidence, one);
    if (one.script.finishers === 0) continue;
    if (one.record.state === 'succeeded') yield* earnedSuccess(one);
    yield* keepsResults(evidence, one);
  }
  for (const one of evidence.processes) if (one.misfed) yield `${nameOf(one)} was given a damaged input.`;
}

function* endsOnce({ id, first, record }: Case) {
  const verdictOf = ({ state, reason, message, endedAt, result }: EpisodeRecord) =>
    JSON.stringify({ state, reason, message, endedAt, result });
  if (first && verdictOf(first) !== verdictOf(record))
    yield `The verdict of ${id} changed from ${verdictOf(first)} to ${verdictOf(record)}.`;
  const ends = record.timeline.filter(({ state }) => ['succeeded', 'failed', 'stopped'].includes(state));
  if (ends.length !== 1) yield `The timeline of ${id} has ${ends.length} ends.`;
  if (!record.reason || !record.message) yield `${id} ended without a cause.`;
}

function* hasTrueCause(evidence: Evidence, { id, record, script, orders, endedAt }: Case) {
  const since = Date.parse(record.createdAt);
  for (const { host, reason, message } of [...record.earlierAttempts, record]) {
    const possible = [
      ...script.reasons,
      // An overloaded machine can lose contact without any fault of ours.
      'host_lost',
      ...orders.filter(({ at }) => at <= endedAt).map(({ verb }) => REASON_OF_ORDER[verb]),
      ...Object.entries(REASONS_OF_PART).flatMap(([part, reasons]) =>
        faultsOn(evidence, host ?? '', part as Part, since, endedAt).length > 0 ? reasons : [],
      ),
    ];
    if (!possible.includes(reason ?? '')) yield `Nothing that happened to ${id} explains ${reason}: ${message}`;
  }

  const releasedAt = Date.parse(record.release?.at ?? '');
  const stop = orders.find(({ acknowledgedAt = Infinity }) => acknowledgedAt < releasedAt);
  if (stop && record.state !== 'stopped' && !orders.some(({ verb }) => verb === 'reset'))
    yield `${id} ${record.state}, though a ${stop.verb} was acknowledged before its release.`;
}

function* earnedSuccess({ id, record, script, leases, outputAuthor }: Case) {
  const finishers = (leases.at(-1) ?? []).filter(({ role, finishing }) => role === 'scene' && finishing);
  const author = record.result?.metrics?.author;
  if (finishers.length < script.finishers) yield `${id} succeeded, but its scene never finished.`;
  else if (record.result && !finishers.some((one) => one.id === author))
    yield `${id} succeeded with a result by ${String(author)}, which is not its scene's.`;
  else if (script.outputBytes && outputAuthor !== author) yield `The output of ${id} is missing or damaged.`;
}

/** A result may arrive late, beside the verdict. It may be computed again only if its host did not answer. */
function* keepsResults(evidence: Evidence, one: Case) {
  const { record, leases } = one;
  for (const lease of leases) {
    const scene = lease.find(({ finished }) => finished);
    if (!scene?.finished || scene.finished >= earliestKill(evidence, one, lease[0])) continue;
    const isKept = [record.result, record.late?.result].some((result) => result?.metrics?.author === scene.id);
    const wasUnreachable = record.earlierAttempts.some(
      ({ host, release }) => host === scene.host && !release?.verified && Date.parse(release?.at ?? '') > scene.from,
    );
    if (!isKept && !wasUnreachable)
      yield `The result that ${nameOf(scene)} wrote at ${timeOf(scene.finished)} is lost: ${record.reason}.`;
  }
}

/** A result written after a kill began does not count, and only the cause of a kill can be seen from outside. */
function earliestKill(evidence: Evidence, { orders, endedAt }: Case, { host, from }: Sighting): number {
  const { disconnectMs, slackMs } = evidence.bounds;
  const faults = (['worker', 'guardian', 'contact'] as const).flatMap((part) =>
    faultsOn(evidence, host, part, from - disconnectMs, endedAt + slackMs),
  );
  // The guardian's deadline counts from the last heartbeat, which was some time before the fault.
  const kills = faults.map(({ at, fatal }) => (fatal ? at : at + disconnectMs / 2));
  return Math.min(...orders.map(({ at }) => at), ...kills);
}
