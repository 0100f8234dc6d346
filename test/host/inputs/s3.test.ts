import { randomBytes } from 'node:crypto';
import { basename } from 'node:path';
import { PutObjectCommand } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { NO_S3, startS3 } from '../../support/s3.js';
import { digestOf, MIB, openHost, readTree, sendFile, serve, sha256 } from './support.js';

describe('against a real server', () => {
  let s3;
  beforeAll(async () => void (s3 = await startS3()));
  beforeEach((context) => context.skip(!s3, NO_S3));
  afterAll(() => s3?.close());
  const put = (Key, Body) => s3.client.send(new PutObjectCommand({ Bucket: s3.bucket, Key, Body }));

  test("an object comes with the worker's keys, and is revalidated", async () => {
    const host = await openHost({ env: s3.env });
    const url = `s3://${s3.bucket}/worlds/a room+#1%.ply`;
    await put('worlds/a room+#1%.ply', 'one');
    const { path } = await host.get(url);
    expect([basename(path), digestOf(path)]).toEqual(['a room+#1%.ply', sha256('one')]);
    expect((await host.get(url)).seen.cached).toBe(true);
    await put('worlds/a room+#1%.ply', 'two');
    expect((await host.get(url)).seen).toEqual({ sha256: sha256('two'), size: 3, cached: false });
  });

  test('a prefix is a folder, with or without its slash, and its digest can be pinned', async () => {
    const host = await openHost({ env: s3.env });
    const url = `s3://${s3.bucket}/my ckpt (1)`;
    await Promise.all([put('my ckpt (1)/a', 'A'), put('my ckpt (1)/sub/b', 'B'), put('my ckpt (1)-old/c', 'C')]);
    const { path, seen } = await host.get(`${url}/`);
    expect([basename(path), readTree(path)]).toEqual(['my ckpt (1)', { a: 'A', 'sub/b': 'B' }]);
    expect((await host.get({ url, sha256: seen.sha256 })).seen).toEqual({ ...seen, cached: true });
    await put('my ckpt (1)/a', 'changed');
    await expect(host.get({ url: `${url}/`, sha256: seen.sha256 })).rejects.toMatchObject({ reason: 'input_checksum' });
  });

  test("the episode's keys replace the worker's", async () => {
    const host = await openHost({ env: { ...s3.env, AWS_SECRET_ACCESS_KEY: 'wrong', AWS_SESSION_TOKEN: 'stale' } });
    await put('private', 'x');
    const url = `s3://${s3.bucket}/private`;
    await expect(host.get(url)).rejects.toMatchObject({
      reason: 'input_download',
      message: expect.stringMatching(/answered 40[03]/),
    });
    const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY } = s3.env;
    expect((await host.get(url, { secrets: { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY } })).seen.sha256).toBe(
      sha256('x'),
    );
  });

  test('a missing key fails at once', async () => {
    const host = await openHost({ env: s3.env });
    await expect(host.get(`s3://${s3.bucket}/missing`)).rejects.toMatchObject({
      reason: 'input_download',
      message: expect.stringContaining('404'),
    });
  });
});

test('goes through the proxy, and rides out a cut', async () => {
  const bytes = randomBytes(2 * MIB);
  const proxy = await serve((request, response, count) =>
    sendFile(request, response, bytes, count === 1 ? { stopAt: MIB, cut: true } : {}),
  );
  const host = await openHost({ env: { http_proxy: proxy.url, AWS_ENDPOINT_URL: 'http://s3.invalid' } });
  expect(digestOf((await host.get('s3://bucket/key')).path)).toBe(sha256(bytes));
  expect(proxy.requests[0].url).toMatch(/^http:\/\/s3.invalid\/bucket\/key/);
});
