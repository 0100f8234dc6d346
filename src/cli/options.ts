import { InvalidArgumentError, type Command } from 'commander';
import { parseDurationMs } from '../domain/units.js';

export interface Overrides {
  param: string[];
  set: string[];
}

export function withOverrides(command: Command): Command {
  const collect = (value: string, earlier: string[]): string[] => [...earlier, value];
  return command
    .option('-p, --param <name=value>', 'set a parameter; repeatable', collect, [])
    .option('--set <key=value>', 'set any key of the spec, as in timeouts.scene=5m; repeatable', collect, []);
}

export function wholeNumber(value: string): number {
  if (!/^\d{1,9}$/.test(value)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(value);
}

export function portNumber(value: string): number {
  if (wholeNumber(value) > 65_535) throw new InvalidArgumentError('Expected a port from 0 to 65535.');
  return Number(value);
}

/** Gives milliseconds. */
export function duration(value: string): number {
  const ms = parseDurationMs(value);
  if (ms === undefined || ms >= 2 ** 31)
    throw new InvalidArgumentError('Expected a duration of up to 24d, such as 90s or 1h30m.');
  return ms;
}
