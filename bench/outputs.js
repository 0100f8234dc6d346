// Many small outputs, from a host's folder into a folder store. Host and server share this one process.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createHttp } from '../dist/api/http.js';
import { blobRoutes } from '../dist/api/routes/blobs.js';
import { outputRoutes } from '../dist/api/routes/outputs.js';
import { Transport } from '../dist/client/transport.js';
import { hostConfigSchema } from '../dist/domain/host-config.js';
import { Outbox } from '../dist/host/outbox/outbox.js';
import { createLogger } from '../dist/os/log.js';
import { Blobs } from '../dist/store/blobs.js';
import { Database } from '../dist/store/database.js';
import { openObjects } from '../dist/store/objects.js';
import { Outputs } from '../dist/store/outputs.js';

const FILES = 10_000;
const FILE_BYTES = 1024;

/** @returns {Promise<{ measure: string, value: number, unit: string, peer?: string, target?: number }[]>} */
export async function run() {
  const dir = mkdtempSync(join(tmpdir(), 'showrunner-bench-'));
  try {
    const workdir = join(dir, 'attempt', 'work');
    for (const folder of [join(workdir, 'frames'), join(dir, 'copy')]) mkdirSync(folder, { recursive: true });
    for (let index = 0; index < FILES; index++)
      writeFileSync(join(workdir, 'frames', `${index}.bin`), randomBytes(FILE_BYTES));
    const peer = await seconds(() =>
      execFileSync('sh', ['-c', 'tar -C attempt/work -cf - frames | tar -C copy -xf -'], { cwd: dir }),
    );
    const value = await deliver(dir, workdir);
    return [
      {
        measure: '10,000 outputs of 1 KiB hashed, uploaded and synced',
        value,
        unit: 's',
        peer: `tar | tar: ${peer} s`,
        target: 15,
      },
    ];
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

/**
 * @param {string} dir
 * @param {string} workdir
 */
async function deliver(dir, workdir) {
  const log = createLogger('warn');
  const database = new Database(join(dir, 'store.db'));
  const objects = await openObjects({ location: join(dir, 'objects'), env: {} });
  const blobs = new Blobs({ objects, database, spoolDir: join(dir, 'spool') });
  const outputs = new Outputs({ database, blobs });
  const http = await createHttp({ log, authenticate: () => ({ caller: { name: 'bench', role: 'host' } }) });
  blobRoutes(http, { blobs });
  outputRoutes(http, {
    outputs,
    blobs,
    episodes: {
      find: (id) => ({ id, attempt: 1, state: 'uploading', host: 'bench' }),
      noteProgress() {},
      onChange: () => () => {},
    },
    exportFromHost: (_host, request) => outbox.export(request),
  });
  const transport = new Transport({ url: await http.listen({ host: '127.0.0.1', port: 0 }) });
  const outbox = new Outbox({ dir: join(dir, 'outbox'), config: hostConfigSchema.parse({}), transport, log });
  try {
    const folders = { dir: join(dir, 'attempt'), workdir, privateDir: workdir, shared: false };
    const shipment = outbox.open({ episodeId: 'bench', attempt: 1, ...folders, outputs: ['frames'], keep: [] });
    const elapsed = await seconds(() => shipment.deliver());
    const stored = outputs.list('bench').filter(({ location }) => location === 'store').length;
    if (stored !== FILES) throw new Error(`Only ${stored} of ${FILES} outputs were stored.`);
    return elapsed;
  } finally {
    await outbox.close();
    await http.close();
    database.close();
  }
}

/** @param {() => unknown} work */
async function seconds(work) {
  const startMs = performance.now();
  await work();
  return Math.round((performance.now() - startMs) / 10) / 100;
}

if (process.argv[1] && realpathSync(process.argv[1]) === import.meta.filename) console.table(await run());
