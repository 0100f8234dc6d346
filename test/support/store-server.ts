import { join } from 'node:path';
import { createHttp } from '../../src/api/http.js';
import { blobRoutes } from '../../src/api/routes/blobs.js';
import { Transport } from '../../src/client/transport.js';
import { Blobs } from '../../src/store/blobs.js';
import { Database } from '../../src/store/database.js';
import { openObjects } from '../../src/store/objects.js';
import { makeFolder, removeFolder, silentLog } from './scratch.js';

/**
 * The store's real routes on loopback. `stop` and `start` are a restart on the same port and files; the caller ends
 * with `close`. `requests` lists what was asked, as `METHOD /path?query`.
 */
export async function startStoreServer({ location = '', env = {} } = {}) {
  const dir = makeFolder();
  const requests: string[] = [];
  let port = 0;
  let running;

  async function start() {
    const database = new Database(join(dir, 'store.db'));
    const objects = await openObjects({ location: location || join(dir, 'objects'), env });
    const blobs = new Blobs({ objects, database, spoolDir: join(dir, 'spool') });
    const http = await createHttp({
      log: silentLog,
      authenticate: () => ({ caller: { name: 'test', role: 'admin' } }),
    });
    http.addHook('onRequest', async ({ method, url }) => void requests.push(`${method} ${url}`));
    blobRoutes(http, { blobs });
    port = Number(new URL(await http.listen({ host: '127.0.0.1', port })).port);
    running = { database, objects, blobs, http };
  }

  async function stop() {
    const { http, objects, database } = running ?? {};
    running = undefined;
    await http?.close();
    objects?.close();
    database?.close();
  }

  await start();
  const url = `http://127.0.0.1:${port}`;
  return {
    url,
    dir,
    requests,
    transport: new Transport({ url, token: 'test' }),
    get blobs(): Blobs {
      return running.blobs;
    },
    start,
    stop,
    close: () => stop().finally(() => removeFolder(dir)),
  };
}
