import { createHash, randomBytes } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { missingBlobs, readBlob, uploadBlobs } from '../../src/client/blobs.js';
import { openObjects } from '../../src/store/objects.js';
import { NO_S3, startS3 } from '../support/s3.js';
import { startStoreServer } from '../support/store-server.js';

const MIB = 1024 ** 2;
const digestOf = (bytes) => createHash('sha256').update(bytes).digest('hex');
const digestOfBody = async (response) => digestOf(new Uint8Array(await response.arrayBuffer()));

function source(content, claimed = content) {
  const bytes = Buffer.from(content);
  const opened: number[] = [];
  async function* open(offset = 0) {
    opened.push(offset);
    for (let at = offset; at < bytes.length; at += 100_003) yield bytes.subarray(at, at + 100_003);
  }
  return { sha256: digestOf(claimed), size: claimed.length, bytes, opened, open };
}

let s3;
beforeAll(async () => void (s3 = await startS3()));
afterAll(() => s3?.close());

async function serve(context, kind = 'a folder') {
  if (kind === 'S3' && !s3) context.skip(NO_S3);
  const location = `s3://${s3?.bucket}/${randomBytes(4).toString('hex')}/`;
  const server = await startStoreServer(kind === 'S3' ? { location, env: s3.env } : {});
  onTestFinished(server.close);
  return server;
}

describe.each(['a folder', 'S3'])('in %s', (kind) => {
  test('gives back empty, small and large blobs, from any offset, and takes each only once', async (context) => {
    const { transport, requests } = await serve(context, kind);
    const large = source(randomBytes(17 * MIB + 1));
    const items = [source(''), source('a'), source('a'), source('bc'), large];
    let last;
    await uploadBlobs(transport, items, { onProgress: (progress) => (last = progress) });
    expect(last).toEqual({ sentBytes: large.size + 3, totalBytes: large.size + 3 });
    expect(requests.filter((line) => line === 'POST /v1/blobs')).toHaveLength(1);
    for (const { sha256 } of items) expect(await digestOfBody(await readBlob(transport, sha256))).toBe(sha256);
    for (const offset of [16 * MIB, large.size]) {
      const rest = await readBlob(transport, large.sha256, { offset });
      expect(await digestOfBody(rest)).toBe(digestOf(large.bytes.subarray(offset)));
    }
    requests.length = 0;
    await uploadBlobs(transport, items);
    expect(requests).toEqual(['POST /v1/blobs/missing']);
  });

  test('keeps a sealed log out of the spool, and lets a late host add to it', async (context) => {
    const server = await serve(context, kind);
    const log = { id: 'ep-1', attempt: 1, name: 'scene' };
    await server.logs.append(log, 0, Buffer.from('early'));
    await server.logs.seal('ep-1', 1);
    await server.logs.append(log, 5, Buffer.from(' late'));
    await server.logs.seal('ep-1', 1);
    expect(readdirSync(join(server.dir, 'spool/logs/v1'))).toEqual([]);
    expect(await text(await server.logs.read(log, { start: 1, end: 10 }))).toBe('arly late');
  });

  test('sweeps only what is neither kept nor lately asked for', async (context) => {
    const { blobs } = await serve(context, kind);
    const [kept, asked, unused] = await Promise.all(['1', '22', '333'].map((digits) => blobs.put(Buffer.from(digits))));
    const storedMs = Date.now();
    await expect.poll(() => Date.now()).toBeGreaterThan(storedMs + 600);
    await blobs.missing([asked]);
    const sweep = (dryRun) => blobs.sweep({ keep: new Set([kept]), olderThanMs: Date.now() - storedMs - 100, dryRun });
    expect(await sweep(true)).toEqual({ freedBytes: 3, entries: 1 });
    expect(await blobs.has(unused)).toBe(true);
    expect(await sweep(false)).toEqual({ freedBytes: 3, entries: 1 });
    expect(await blobs.missing([kept, asked, unused])).toEqual([unused]);
  });
});

test('stores nothing whose bytes or length differ from what was promised', async (context) => {
  const { transport } = await serve(context);
  const large = randomBytes(2 * MIB);
  for (const item of [
    source('abd', 'abc'),
    source('ab', 'abc'),
    source('abcd', 'abc'),
    source(randomBytes(2 * MIB), large),
  ]) {
    await expect(uploadBlobs(transport, [item])).rejects.toMatchObject({ code: 'digest_mismatch' });
    expect(await missingBlobs(transport, [item.sha256])).toEqual([item.sha256]);
  }
  await expect(readBlob(transport, digestOf('abc'))).rejects.toMatchObject({ status: 404, code: 'blob_missing' });
  await expect(transport.request('POST', '/v1/blobs', { bytes: Buffer.from('junk') })).rejects.toThrow('malformed');
});

test('resumes a large upload after both sides have restarted', async (context) => {
  const server = await serve(context);
  const item = source(randomBytes(9 * MIB));
  const stop = new AbortController();
  const onProgress = ({ sentBytes }) => sentBytes > 0 && stop.abort(new Error('stopped'));
  await expect(uploadBlobs(server.transport, [item], { signal: stop.signal, onProgress })).rejects.toThrow('stopped');
  await server.stop();
  await server.start();
  await uploadBlobs(server.transport, [item]);
  expect(item.opened).toEqual([0, 4 * MIB]);
  expect(await digestOfBody(await readBlob(server.transport, item.sha256))).toBe(item.sha256);
  expect(readdirSync(join(server.dir, 'spool', 'uploads'))).toEqual([]);
});

test('starts afresh when the part held is damaged, and lets two senders share one blob', async (context) => {
  const { transport, blobs, dir } = await serve(context);
  const item = source(randomBytes(9 * MIB));
  await blobs.putPiece(item.sha256, { offset: 0, size: item.size, bytes: item.bytes.subarray(0, 10) });
  writeFileSync(join(dir, 'spool', 'uploads', item.sha256), 'damaged');
  await Promise.all([uploadBlobs(transport, [item]), uploadBlobs(transport, [item])]);
  expect(await digestOfBody(await readBlob(transport, item.sha256))).toBe(item.sha256);
});

test('says what to check when S3 refuses the keys, or there are none', async (context) => {
  if (!s3) context.skip(NO_S3);
  for (const env of [{ ...s3.env, AWS_SECRET_ACCESS_KEY: 'wrong' }, { AWS_ENDPOINT_URL: s3.endpoint }]) {
    await expect(openObjects({ location: `s3://${s3.bucket}`, env })).rejects.toThrow(
      /(signature|Denied)[^]*Check the bucket/,
    );
  }
});
