import { resolve } from 'node:path';
import { messageOf } from '../../domain/errors.js';
import type { HostHook } from '../../domain/host-config.js';
import { durationMs, formatDuration } from '../../domain/units.js';
import { ProcessError } from '../../domain/verdict.js';
import { untilAborted, withSignal } from '../../os/abort.js';
import { findProgram, isProgram } from '../devices/find-program.js';
import type { Launch } from '../guardian/cell.js';
import { culpritOf, exitError, launchOf, start, type Role, type Stage } from './stage.js';

const DEFAULT_TIMEOUT = { setup: '10m', teardown: '1m' };
type Phase = keyof typeof DEFAULT_TIMEOUT;

/** Runs the host's setup and then the spec's, one by one. */
export async function runSetup(stage: Stage, signal: AbortSignal): Promise<void> {
  for (const role of hooksOf(stage, 'setup')) await runHook(stage, role, 'setup', signal);
}

/** Runs the spec's teardown and then the host's. A failure is a warning, and skips nothing. */
export async function runTeardown(stage: Stage): Promise<void> {
  for (const role of hooksOf(stage, 'teardown')) {
    await runHook(stage, role, 'teardown').catch((error: unknown) => stage.warn(messageOf(error)));
  }
}

function hooksOf({ spec, services }: Stage, phase: Phase): (Role & { process: HostHook })[] {
  const roles = (hooks: HostHook[], prefix: string, whose: string) =>
    hooks.map((process, index) => {
      const name = process.name ? `${prefix}${process.name}` : `${prefix}${phase}.${index}`;
      return { name, label: `${whose} ${phase} step "${name}"`, reason: 'setup_failed' as const, process };
    });
  const own = roles(spec[phase], '', 'The');
  const hosts = roles(services.config[phase], 'host.', "The host's");
  return phase === 'setup' ? [...hosts, ...own] : [...own, ...hosts];
}

async function runHook(
  stage: Stage,
  role: Role & { process: HostHook },
  phase: Phase,
  parent?: AbortSignal,
): Promise<void> {
  const { timeout = DEFAULT_TIMEOUT[phase], optional, background } = role.process;
  parent?.throwIfAborted();
  // The host's own steps take nothing from the submitter's `env`, which could change what they run.
  const place = role.name.startsWith('host.') ? { ...stage, spec: { ...stage.spec, env: {} } } : stage;
  const launch = launchOf(place, role.process);
  if (optional && !(await isInstalled(launch))) return;
  const child = await start(stage, role, launch);
  if (background) {
    void child.exited.then(async (exit) => {
      if (!exit.killed && exit.exitCode !== 0) stage.warn((await exitError(stage, role, child)).message);
    });
    return;
  }
  const overdue = new Error('overdue');
  const limit = { ms: durationMs(timeout), error: () => overdue };
  try {
    const exit = await withSignal(parent, limit, (signal) => untilAborted(child.exited, signal));
    if (exit.exitCode === 0 && !exit.killed) return;
  } catch (error) {
    await child.stop(durationMs(stage.spec.timeouts.stop));
    if (error !== overdue) throw error;
    const what = `${role.label} did not finish within ${formatDuration(limit.ms)}.`;
    throw new ProcessError(role.reason, what, await culpritOf(stage.folders, child));
  }
  throw await exitError(stage, role, child);
}

async function isInstalled({ command, env, cwd }: Launch): Promise<boolean> {
  const words = typeof command === 'string' ? /^\s*(?:"([^"]+)"|'([^']+)'|(\S+))/.exec(command)?.slice(1) : command;
  const program = words?.find(Boolean) ?? '';
  return /[\\/]/.test(program) ? isProgram(resolve(cwd, program)) : (await findProgram(program, env)) !== undefined;
}
