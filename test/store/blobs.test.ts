import { randomBytes } from 'node:crypto';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { missingBlobs, readBlob, uploadBlobs } from '../../src/client/blobs.js';
import { digestOf, digestOfBody, MIB, serve, source, testStore } from './blob-promises.js';

testStore();

test('stores nothing whose bytes or length differ from what was promised', async () => {
  const { transport } = await serve();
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

test('resumes a large upload after both sides have restarted', async () => {
  const server = await serve();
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

test('starts afresh when the part held is damaged, and lets two senders share one blob', async () => {
  const { transport, blobs, dir } = await serve();
  const item = source(randomBytes(9 * MIB));
  await blobs.putPiece(item.sha256, { offset: 0, size: item.size, bytes: item.bytes.subarray(0, 10) });
  writeFileSync(join(dir, 'spool', 'uploads', item.sha256), 'damaged');
  await Promise.all([uploadBlobs(transport, [item]), uploadBlobs(transport, [item])]);
  expect(await digestOfBody(await readBlob(transport, item.sha256))).toBe(item.sha256);
});
