import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** The worker's side of a warm sweep, for a pool of one: sub-points always come back to the scene that waits. */
export async function mockWorker(paramSets, { dropIdleConnections = false } = {}) {
  const points = paramSets.map((params, index) => ({ index, params }));
  const waiting = [...points];
  const results = [];
  const exchanges = [];
  const sockets = new Set();

  const routes = {
    '/v1/exchange'(body) {
      exchanges.push(body);
      for (const result of body.results) results[result.index] = result;
      waiting.unshift(...(body.release ?? []).map((index) => points[index]));
      return { points: waiting.splice(0, body.take) };
    },
    '/v1/submit': ({ parent, points: added }) => ({
      indices: added.map((params) => points.push({ index: points.length, params, parent }) - 1),
    }),
    '/v1/await'({ indices }) {
      const open = indices.find((index) => !results[index]);
      return open === undefined
        ? { results: indices.map((index) => results[index]).reverse() }
        : { points: [points[open]] };
    },
  };

  const server = createServer((request, response) => {
    if (dropIdleConnections && sockets.has(request.socket)) return void request.socket.destroy();
    sockets.add(request.socket);
    if (request.headers.authorization !== 'Bearer secret') return void response.writeHead(401).end('Wrong token.');
    void json(request).then((body) => response.end(JSON.stringify(routes[request.url](body))));
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const env = { EPISODE_API: `http://127.0.0.1:${server.address().port}`, EPISODE_TOKEN: 'secret' };
  return { env, points, results, exchanges, sockets };
}
