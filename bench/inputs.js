// A large download beside `curl | tee | sha256sum`, and cache hits.
// After a build: node bench/inputs.js [MEGABYTES [ROUNDS]]
import { execFile } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';

/** @typedef {{ measure: string, value: number, unit: string, peer?: number, target?: number }} Row */
/** @typedef {{ downloadMs: number, addedBytes: number, fileHitMs: number, folderHitMs: number }} Sample */

const BLOCK = randomBytes(1e6);
const HITS = 21;
const FOLDER_FILES = 40;
/** What the rest of a host worker takes. */
const WORKER_MB = 120;
const execute = promisify(execFile);

/** @returns {Promise<Row[]>} */
export async function run(megabytes = 2000, rounds = 3) {
  const dir = mkdtempSync(join(tmpdir(), 'showrunner-bench-'));
  const blocks = Array.from({ length: megabytes }, () => BLOCK);
  const digest = blocks.reduce((hash, block) => hash.update(block), createHash('sha256')).digest('hex');
  const server = createServer((_, response) => {
    Readable.from(blocks).pipe(response.writeHead(200, { 'content-length': megabytes * BLOCK.length }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${/** @type {import('node:net').AddressInfo} */ (server.address()).port}/world.ply`;
  /** @type {Sample[]} */
  const samples = [];
  const peerMs = [];
  try {
    for (let round = 0; round < rounds; round++) {
      const startMs = performance.now();
      const script = 'curl -sS --noproxy "*" "$0" | tee "$1" | sha256sum';
      const peer = await execute('sh', ['-c', script, url, join(dir, 'peer')]);
      peerMs.push(performance.now() - startMs);
      if (!peer.stdout.startsWith(digest)) throw new Error(`The peer failed: ${peer.stderr}`);
      rmSync(join(dir, 'peer'));
      // In a process of its own, so that its memory is its own and the server has another thread.
      const own = await execute(process.execPath, [import.meta.filename, '--host', join(dir, 'host'), url, digest]);
      samples.push(JSON.parse(own.stdout));
      rmSync(join(dir, 'host'), { recursive: true });
    }
  } finally {
    server.close();
    rmSync(dir, { recursive: true, force: true });
  }
  const middle = (/** @type {keyof Sample} */ key) => median(samples.map((sample) => sample[key]));
  const [seconds, peerSeconds] = [middle('downloadMs') / 1000, median(peerMs) / 1000];
  const peakMb = WORKER_MB + Math.max(...samples.map(({ addedBytes }) => addedBytes)) / 1e6;
  return [
    {
      measure: `download and verify ${megabytes} MB`,
      value: seconds,
      unit: 's',
      peer: peerSeconds,
      target: 1.2 * peerSeconds,
    },
    { measure: `peak memory meanwhile, with ${WORKER_MB} MB for the worker`, value: peakMb, unit: 'MB', target: 250 },
    { measure: `cache hit on ${megabytes} MB`, value: middle('fileHitMs'), unit: 'ms', target: 20 },
    {
      measure: `cache hit on a workdir of ${FOLDER_FILES} files`,
      value: middle('folderHitMs'),
      unit: 'ms',
      target: 20,
    },
  ];
}

/** @param {string} dir @param {string} url @param {string} sha256 @returns {Promise<Sample>} */
async function host(dir, url, sha256) {
  const { Transport } = await import('../dist/client/transport.js');
  const { hostConfigSchema } = await import('../dist/domain/host-config.js');
  const { encodeListing } = await import('../dist/domain/listing.js');
  const { specSchema } = await import('../dist/domain/spec.js');
  const { Inputs } = await import('../dist/host/inputs/inputs.js');
  const { createLogger } = await import('../dist/os/log.js');

  /** @type {Map<string, Uint8Array>} */
  const blobs = new Map();
  const keep = (/** @type {Uint8Array} */ bytes) => {
    const digest = createHash('sha256').update(bytes).digest('hex');
    blobs.set(digest, bytes);
    return { sha256: digest, size: bytes.length };
  };
  const entries = Array.from({ length: FOLDER_FILES }, (_, n) => ({
    path: `${n % 4}/${n}.py`,
    ...keep(randomBytes(8000)),
  }));
  const folder = { sha256: keep(encodeListing(entries)).sha256, kind: 'folder', name: 'project' };
  // Only hits on the folder are timed, so its first fetch may come from memory.
  const fetch = async (/** @type {string} */ address) => new Response(Buffer.from(blobs.get(address.slice(-64)) ?? []));
  const transport = new Transport({ url: '', fetch });
  const inputs = await Inputs.open({
    dir,
    config: hostConfigSchema.parse({}),
    env: {},
    transport,
    log: createLogger('warn'),
  });

  const timeMs = async (/** @type {object} */ fields) => {
    const workdir = mkdtempSync(join(dir, 'episode-'));
    const spec = specSchema.parse({ scene: { command: 'true' }, ...fields });
    const rest = { variables: {}, secrets: {}, signal: new AbortController().signal, onProgress() {} };
    const startMs = performance.now();
    await (await inputs.prepare({ spec, workdir, inputsDir: `${workdir}-inputs`, ...rest })).release();
    return performance.now() - startMs;
  };
  const hitMs = async (/** @type {object} */ fields) => {
    const times = [];
    for (let hit = 0; hit < HITS; hit++) times.push(await timeMs(fields));
    return median(times);
  };
  const world = { inputs: { world: { url, sha256 } } };
  const idleBytes = process.memoryUsage.rss();
  const downloadMs = await timeMs(world);
  const addedBytes = process.resourceUsage().maxRSS * 1024 - idleBytes;
  const fileHitMs = await hitMs(world);
  const folderHitMs = await hitMs({ workdir: { blob: folder } });
  await inputs.close();
  return { downloadMs, addedBytes, fileHitMs, folderHitMs };
}

/** @param {number[]} values */
function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

if (process.argv[1] === import.meta.filename) {
  const [first, dir = '', url = '', sha256 = ''] = process.argv.slice(2);
  if (first === '--host') console.log(JSON.stringify(await host(dir, url, sha256)));
  else console.table(await run(...process.argv.slice(2).map(Number)));
}
