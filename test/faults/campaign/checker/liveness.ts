import type { Evidence } from '../evidence.js';

/** Once the faults have stopped, everything comes back without an operator. */
export function* liveness({ rest }: Evidence) {
  yield* rest.troubles;
  for (const { id, state, blocked, devices } of rest.hosts) {
    if (state !== 'online' || blocked) yield `Host ${id} did not come back: ${blocked ?? state}.`;
    // A quarantine with its reason keeps the promises. But no fault here takes the means of proof away for good.
    for (const { index, state, reason } of devices)
      if (state === 'quarantined' || state === 'busy') yield `Device ${index} of ${id} stays ${state}: ${reason}`;
  }
}
