// What scenes write for a test to read, and what the process table says: evidence that the product does not touch.
import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { readProcess } from '../../src/os/process-identity.js';
import { until } from './stack.js';

export function linesOf(file: string): string[] {
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
}

/** Waits until a scene has appended this many pids to the file. */
export async function pidsIn(file: string, count = 1): Promise<number[]> {
  await until(() => linesOf(file).length >= count);
  return linesOf(file).map(Number);
}

export function alive(pids: number[]): number[] {
  return pids.filter((pid) => readProcess(pid)?.alive);
}

/** A shell command that waits until the test creates the file, or has ended and removed its folder. */
export function awaitFile(file: string): string {
  return `until [ -e '${file}' ] || [ ! -d '${dirname(file)}' ]; do sleep 0.02; done`;
}

/** A model server: it runs `before`, then answers every request with its name and port. */
export function httpModel(before = ''): string[] {
  const serve = `require('http').createServer((q, r) => r.end('model ' + process.env.PORT)).listen(process.env.PORT, '127.0.0.1')`;
  return [process.execPath, '-e', `${before};${serve}`];
}
