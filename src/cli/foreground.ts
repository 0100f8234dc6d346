// What `serve` and `worker` share.
import { UsageError } from '../domain/errors.js';
import type { Logger } from '../os/log.js';
import type { CliContext } from './context.js';

const LEVELS = ['debug', 'info', 'warn', 'error', 'silent'];

export async function openLog({ env }: CliContext): Promise<Logger> {
  const level = env.SHOWRUNNER_LOG || 'info';
  if (!LEVELS.includes(level))
    throw new UsageError(`SHOWRUNNER_LOG is "${level}". Expected one of ${LEVELS.join(', ')}.`);
  return (await import('../os/log.js')).createLogger(level);
}

export function onSignal(action: () => void): void {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, action);
  // A closed terminal or pipe must not end a process that has episodes to clean up.
  process.stdout.removeAllListeners('error');
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
}

/** Tells `up`, if that is what started this process. */
export function announceReady(): void {
  if (process.connected) process.send?.('ready', () => undefined);
}

/** Temporal's native threads can keep a process alive after its work is done. */
export function exitSoon(): void {
  setTimeout(() => process.exit(), 50);
}
