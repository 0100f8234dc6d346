// How long the client verbs take from start to exit, against a live server, beside Node itself.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, startStack } from './stack.js';
import { quantile } from './timing.js';

const ROUNDS = 9;
const TARGET_MS = 250;

export async function run() {
  const stack = await startStack({ devices: [] });
  try {
    const spec = join(stack.home, 'episode.yaml');
    writeFileSync(spec, 'scene:\n  command: echo hello\n');
    const { id } = await stack.episodes.submit({ scene: { command: 'echo hello' } });
    const verbs = [['--help'], ['ls'], ['show', id], ['hosts'], ['validate', spec], ['run', '--detach', spec]];
    const commands = [['-e', '0'], ...verbs.map((words) => [CLI, ...words])];
    // In turns, so that a change in the machine's load falls on all alike.
    const rounds = Array.from({ length: ROUNDS }, () => commands.map((args) => timeMs(args, stack.env)));
    /** @param {number} index */
    const median = (index) =>
      quantile(
        rounds.map((times) => times[index] ?? NaN),
        0.5,
      );
    return verbs.map((words, index) => ({
      measure: `showrunner ${words.filter((word) => word !== id && word !== spec).join(' ')}, beside node -e 0`,
      value: Math.round(median(index + 1)),
      unit: 'ms',
      peer: Math.round(median(0)),
      target: TARGET_MS,
    }));
  } finally {
    await stack.close();
  }
}

/** @param {string[]} args @param {NodeJS.ProcessEnv} env */
function timeMs(args, env) {
  const startedAt = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { env, encoding: 'utf8' });
  if (status !== 0) throw new Error(`node ${args.join(' ')} exited with ${status}: ${stderr}`);
  return performance.now() - startedAt;
}
