// The model: POST /policies/NAME with an observation answers with an action.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { policies } from './policies.js';

const server = createServer((request, response) => {
  const answer = (/** @type {number} */ status, /** @type {object} */ body) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));

  if (request.url === '/healthz') return answer(200, {});
  const name = request.url?.replace('/policies/', '') ?? '';
  const policy = policies.get(name);
  if (!policy)
    return answer(404, { error: `There is no policy "${name}". Choose ${[...policies.keys()].join(' or ')}.` });
  json(request)
    .then((observation) => answer(200, policy(/** @type {import('./policies.js').Observation} */ (observation))))
    .catch((/** @type {Error} */ error) => answer(400, { error: `Cannot use the observation: ${error.message}` }));
});

// A warm scene may wait long between points, and keeps its connection meanwhile.
server.keepAliveTimeout = 0;
server.listen(Number(process.env.PORT ?? 8000), '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`Serving the policies ${[...policies.keys()].join(' and ')} at http://127.0.0.1:${port}`);
});
