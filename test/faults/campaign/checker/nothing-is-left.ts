import type { Evidence } from '../evidence.js';
import { nameOf, timeOf, type Case } from './cases.js';

/** A verified receipt is true, a missing proof is explained, and a host that comes back brings the proof with it. */
export function* nothingIsLeft({ hostReports, rest }: Evidence, cases: Case[]) {
  for (const { id, record, processes, leases } of cases) {
    const { host, release, late, earlierAttempts } = record;
    const attempts = [...earlierAttempts, { host, release }];
    if (attempts.filter((attempt) => attempt.release).length < leases.length)
      yield `${id} ran on ${leases.length} lease(s), and its record has fewer receipts.`;

    for (const { host, release } of [...attempts, { host: record.host, release: late?.release }]) {
      if (release && !release.verified && release.problems.length === 0)
        yield `${id} has a receipt that is not verified, and does not say why.`;
      if (!release?.verified) continue;
      const at = Date.parse(release.at);
      const released = (device: number) => release.devices.some(({ index }) => index === device);
      const left = processes.find(
        (one) => one.host === host && one.devices.some(released) && one.from <= at && one.until > at,
      );
      if (left) yield `${nameOf(left)} was alive at ${timeOf(left.until)}, after its receipt of ${release.at}.`;
    }

    const proof = [release, late?.release].find((receipt) => receipt?.verified);
    const straggler = proof && processes.find((one) => one.host === host && one.from > Date.parse(proof.at));
    if (straggler) yield `${nameOf(straggler)} started at ${timeOf(straggler.from)}, after the receipt of ${proof.at}.`;
    const standing = rest.hosts.find((one) => one.id === host);
    const isHeldBack = standing?.devices.some(({ state, episode }) => state === 'quarantined' && episode === id);
    if (release && !proof && leases.length >= record.attempt && standing?.state === 'online' && !isHeldBack)
      yield `${id} never got a verified receipt, yet ${host} is back and has not quarantined its devices.`;
  }

  for (const { id, devices } of [...hostReports.flatMap(({ hosts }) => hosts), ...rest.hosts]) {
    for (const { index, state, reason } of devices)
      if (state === 'quarantined' && !reason) yield `Device ${index} of ${id} is quarantined without a reason.`;
  }
}
