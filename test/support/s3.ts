import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CreateBucketCommand, DeleteObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { freePort } from '../../src/os/ports.js';
import { createS3Client } from '../../src/os/s3.js';
import { makeFolder, removeFolder } from './scratch.js';

export const NO_S3 = "no S3 server: put `weed`, from conda-forge's seaweedfs, on PATH";

/** A real S3 server on loopback with one empty bucket, or undefined where there is none: then skip with `NO_S3`. */
export async function startS3() {
  if (spawnSync('weed', ['server', '-h']).error) return undefined;
  const [accessKey, secretKey, bucket] = ['test-access-key', 'test-secret-key', 'test'];
  const identity = {
    name: 'test',
    credentials: [{ accessKey, secretKey }],
    actions: ['Admin', 'Read', 'Write', 'List'],
  };
  const dir = makeFolder({ 's3.json': JSON.stringify({ identities: [identity] }) });
  const ports = await freePorts(
    ['s3', 'master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]),
  );
  const flags = {
    ...ports,
    dir,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    'master.telemetry': false,
    'master.peers': 'none',
    'master.volumeSizeLimitMB': 1024,
    'volume.max': 32,
    'volume.minFreeSpace': '100MiB',
    'filer.localSocket': join(dir, 'filer.sock'),
    s3: true,
    's3.config': join(dir, 's3.json'),
    's3.localSocket': join(dir, 's3.sock'),
    's3.port.iceberg': 0,
  };
  const server = spawn('weed', ['server', ...Object.entries(flags).map(([flag, value]) => `-${flag}=${value}`)], {
    cwd: dir,
    env: { PATH: process.env.PATH, HOME: dir, TMPDIR: dir, AWS_EC2_METADATA_DISABLED: 'true' },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let said = '';
  server.stderr.on('data', (chunk) => (said = (said + chunk).slice(-4000)));
  const exited = once(server, 'exit');
  const endpoint = `http://127.0.0.1:${ports['s3.port']}`;
  const env = { AWS_ENDPOINT_URL: endpoint, AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey };
  const client = await createS3Client({ env });

  async function close() {
    client.destroy();
    server.kill('SIGKILL');
    await exited;
    removeFolder(dir);
    // It also listens on a socket for each gRPC port, always in /tmp.
    for (const part of ['s3', 'master', 'volume', 'filer']) {
      for (const port of Object.values(ports)) removeFolder(`/tmp/seaweedfs-${part}-grpc-${port}.sock`);
    }
  }

  const deadline = Date.now() + 90_000;
  for (const command of [
    new CreateBucketCommand({ Bucket: bucket }),
    new PutObjectCommand({ Bucket: bucket, Key: 'ready', Body: Buffer.alloc(4096) }),
    // A new master takes one write, and then holds the next until it has warmed up, some 13 s later.
    new PutObjectCommand({ Bucket: bucket, Key: 'ready', Body: Buffer.alloc(4096) }),
    new DeleteObjectCommand({ Bucket: bucket, Key: 'ready' }),
  ]) {
    while (!(await client.send(command as PutObjectCommand).catch(() => undefined))) {
      if (server.exitCode !== null || Date.now() > deadline) {
        await close();
        throw new Error(`weed did not get ready:\n${said}`);
      }
      await sleep(100);
    }
  }
  return { endpoint, bucket, env, client, close };
}

async function freePorts(names: string[]): Promise<Record<string, number>> {
  return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await freePort()])));
}
