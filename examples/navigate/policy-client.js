import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';

/** @typedef {(observation: import('./policies.js').Observation) => Promise<import('./robot.js').Action>} RemotePolicy */

const agent = new Agent({ keepAlive: true });

/** @param {string} serverUrl @param {string} name @returns {RemotePolicy} */
export function remotePolicy(serverUrl, name) {
  const url = new URL(`/policies/${encodeURIComponent(name)}`, serverUrl);
  return async (observation) => {
    /** @type {import('node:http').IncomingMessage} */
    const response = await new Promise((resolve, reject) => {
      request(url, { method: 'POST', agent }, resolve)
        .on('error', (cause) =>
          reject(new Error(`Cannot reach the policy at ${url.href}: ${cause.message}`, { cause })),
        )
        .end(JSON.stringify(observation));
    });
    const answer = /** @type {import('./robot.js').Action & { error?: string }} */ (await json(response));
    if (response.statusCode !== 200) throw new Error(answer.error);
    return answer;
  };
}
