import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect, test } from 'vitest';
import { freePort, isPortFree } from '../../src/os/ports.js';

test('ports asked for at once are all different', async () => {
  const ports = await Promise.all(Array.from({ length: 500 }, freePort));
  expect(new Set(ports).size).toBe(500);
});

test('no port is one that the kernel gives to outgoing connections', async (context) => {
  const file = '/proc/sys/net/ipv4/ip_local_port_range';
  if (!existsSync(file)) context.skip('only Linux tells its range');
  const [low, high] = readFileSync(file, 'utf8').split(/\s+/).map(Number);
  if (high - low > 45_000) context.skip('the range leaves too few ports');
  const ports = await Promise.all(Array.from({ length: 50 }, freePort));
  expect(ports.filter((port) => port >= low && port <= high)).toEqual([]);
});

test.for(['127.0.0.1', '::1', '0.0.0.0', '::'])('a listener on %s takes the port', async (host, context) => {
  const port = await freePort();
  const server = createServer().listen({ host, port, ipv6Only: true });
  await once(server, 'listening').catch(() => context.skip(`this machine has no ${host}`));
  expect(await isPortFree(port)).toBe(false);
  await once(server.close(), 'close');
  expect(await isPortFree(port)).toBe(true);
});
