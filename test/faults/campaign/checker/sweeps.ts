import { INFRASTRUCTURE_REASONS } from '../../../../src/domain/states.js';
import type { Evidence, Sighting, Sweep } from '../evidence.js';
import { groupBy, nameOf, type Case } from './cases.js';

/** Every point has exactly one result, from a process that really finished it. */
export function* oneResultPerPoint({ sweeps, orders, faults }: Evidence, cases: Case[]) {
  for (const sweep of sweeps) {
    const { id, record, trials, points, poison } = sweep;
    if (!record?.endedAt) {
      yield `${id} never ended: it is ${record?.state}.`;
      continue;
    }
    const workers = cases.filter((one) => one.record.sweep === id);
    const wasOrdered = orders.some(({ episode }) => episode === id);
    const wasHarmed = workers.some((one) => !['completed', 'scene_failed'].includes(one.record.reason ?? ''));
    const lackedRoom = faults.some(({ parts }) => parts.includes('disk'));
    const isExcused = record.state === 'stopped' ? wasOrdered : record.state === 'succeeded' || wasHarmed;
    if (!isExcused) yield `Nothing that happened to ${id} explains ${record.reason}: ${record.message}`;
    const last = workers.find(({ endedAt }) => endedAt > Date.parse(record.endedAt ?? ''));
    if (last) yield `${id} ended before its episode ${last.id}.`;

    for (const point of Array.from({ length: points }, (_, index) => String(index))) {
      const rows = trials.filter(({ params }) => params.point === point);
      if (rows.length > 1 || (rows.length === 0 && record.state === 'succeeded'))
        yield `Point ${point} of ${id} has ${rows.length} results.`;
      const isInfrastructure = (error) => INFRASTRUCTURE_REASONS.includes(error);
      for (const { error, message } of rows.filter(({ error }) => error && point !== poison)) {
        if (!wasHarmed && !(lackedRoom && (error === 'scene_failed' || isInfrastructure(error))))
          yield `Nothing that happened to point ${point} of ${id} explains ${error}: ${message}`;
      }
      yield* wasEarned(sweep, point, workers);
    }
  }
}

/** With warm models, nothing of one point is alive when the next begins. */
export function* nothingBetweenPoints({ processes }: Evidence) {
  const ofPoints = processes.filter(({ point }) => point !== undefined);
  for (const own of groupBy(ofPoints, ({ lease }) => lease).values()) {
    for (const scene of own.filter(({ role }) => role === 'scene')) {
      const left = own.find(
        ({ point, from, until }) => point !== scene.point && from <= scene.from && until >= scene.from,
      );
      if (left) yield `${nameOf(left)}, of point ${left.point}, was alive when point ${scene.point} began.`;
    }
  }
}

/** A point that was finished runs again only if its worker did not end in the ordinary way. */
function* wasEarned({ id, trials }: Sweep, point: string, workers: Case[]) {
  const didIt = (one: Sighting) => (one.point === point && one.finishing) || one.served?.includes(point);
  const row = trials.find(({ params, error }) => params.point === point && !error);
  const doers = workers.flatMap(({ processes, record }) => processes.filter(didIt).map((one) => ({ ...one, record })));
  if (row && !doers.some((one) => one.id === row.metrics.author))
    yield `Point ${point} of ${id} has a result by ${String(row.metrics.author)}, which never finished it.`;
  const wasted = doers.find((one) => row && one.id !== row.metrics.author && one.record.reason === 'completed');
  if (wasted) yield `Point ${point} of ${id} was computed again, though ${nameOf(wasted)} had finished it.`;
}
