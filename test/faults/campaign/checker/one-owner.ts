import type { Evidence, Sighting } from '../evidence.js';
import { groupBy, nameOf, timeOf, type Case } from './cases.js';

/** A device never serves two attempts at once. No fault excuses it. */
export function* oneOwner({ processes }: Evidence, cases: Case[]) {
  const uses = processes.flatMap((user) => user.devices.map((device) => ({ user, seat: `${user.host} ${device}` })));
  for (const seat of groupBy(uses, ({ seat }) => seat).values()) {
    let present: Sighting[] = [];
    for (const { user } of seat.sort((a, b) => a.user.from - b.user.from)) {
      present = present.filter(({ until }) => until >= user.from);
      const other = present.find(({ lease }) => lease !== user.lease);
      if (other) yield `${nameOf(user)} started at ${timeOf(user.from)}, while ${nameOf(other)} was alive.`;
      present.push(user);
    }
  }

  for (const { id, record, leases } of cases) {
    const [used] = leases.at(-1) ?? [];
    // A later attempt may have ended before it started anything.
    if (!used || leases.length < record.attempt) continue;
    if (used.host !== record.host || used.devices.join() !== record.devices.join())
      yield `The record of ${id} says ${record.host}, device ${record.devices.join()}, but there was ${nameOf(used)}.`;
  }
}
