import { randomInt } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { codeOf } from '../domain/errors.js';

const REMEMBERED = 1024;
const TRIES = 200;
const handedOut = new Set<number>();
let candidates: number[] | undefined;

/**
 * A port for a program that binds it a while later. Asking the kernel for one would not do: it could give the same
 * port to any outgoing connection in the meantime.
 */
export async function freePort(): Promise<number> {
  candidates ??= portsOutside(ephemeralRange());
  for (let tries = 0; tries < TRIES; tries++) {
    const port = candidates[randomInt(candidates.length)];
    if (port === undefined || handedOut.has(port)) continue;
    handedOut.add(port);
    const [oldest = port] = handedOut;
    if (handedOut.size > REMEMBERED) handedOut.delete(oldest);
    if (await isPortFree(port)) return port;
  }
  throw new Error(`Cannot find a free port: ${TRIES} random ones were all taken.`);
}

/** False if anyone listens on it at 127.0.0.1, ::1 or a wildcard address. */
export async function isPortFree(port: number): Promise<boolean> {
  // Only Linux refuses a loopback bind beside a wildcard listener.
  const hosts = process.platform === 'linux' ? ['127.0.0.1', '::1'] : ['127.0.0.1', '::1', '0.0.0.0', '::'];
  for (const host of hosts) if (!(await canBind(host, port))) return false;
  return true;
}

function canBind(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    // Any other error means that the machine lacks this address, so nobody listens there.
    server.once('error', (error) => resolve(!['EADDRINUSE', 'EACCES'].includes(codeOf(error) ?? '')));
    server.listen({ host, port }, () => server.close(() => resolve(true)));
  });
}

function portsOutside([low, high]: [number, number]): number[] {
  // Well-known services crowd the ports below, and fetch refuses some of them, up to 10080.
  const all = Array.from({ length: 65_536 - 12_000 }, (_, index) => 12_000 + index);
  const outside = all.filter((port) => port < low || port > high);
  return outside.length >= 2 * REMEMBERED ? outside : all;
}

function ephemeralRange(): [number, number] {
  try {
    const [low, high] = readFileSync('/proc/sys/net/ipv4/ip_local_port_range', 'utf8').split(/\s+/);
    return [Number(low), Number(high)];
  } catch {
    // Covers the defaults of Windows and macOS, and of a Linux container or WSL on them.
    return [32_768, 65_535];
  }
}
