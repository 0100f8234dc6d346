import { get } from 'node:http';
import { connect } from 'node:net';
import { codeOf, messageOf } from '../../domain/errors.js';
import type { ModelSpec } from '../../domain/process-spec.js';
import { describeExit } from '../../domain/verdict.js';
import { pause, untilAborted, withSignal } from '../../os/abort.js';
import { watchLog } from '../results/pattern.js';
import { logFileOf } from './folders.js';
import { start, type Role, type Stage } from './stage.js';

const PROBE_LIMIT_MS = 10_000;

/** Resolves once the model serves. `onMiss` hears what each failed probe saw. */
export async function awaitReady(
  stage: Stage,
  role: Role & { process: ModelSpec },
  port: number,
  signal: AbortSignal,
  onMiss: (seen: string) => void,
): Promise<void> {
  const { ready = {} } = role.process;
  if (ready.tcp === false) return;
  if (ready.log) {
    onMiss(`no log line matched /${ready.log}/`);
    await watchLog({ file: logFileOf(stage.folders, role.name), pattern: ready.log, signal });
    return;
  }
  const probe = (probeSignal: AbortSignal): Promise<string | undefined> => {
    if (ready.command) return probeCommand(stage, role, ready.command, probeSignal);
    return ready.http ? probeHttp(port, ready.http, probeSignal) : probeTcp(port, probeSignal);
  };
  const limit = { ms: ready.command ? null : PROBE_LIMIT_MS, error: () => new Error(`port ${port} did not answer`) };
  for (const began = performance.now(); ;) {
    const miss = await withSignal(signal, limit, (probeSignal) => untilAborted(probe(probeSignal), probeSignal)).catch(
      messageOf,
    );
    signal.throwIfAborted();
    if (miss === undefined) return;
    onMiss(miss);
    // A thirtieth of the wait so far: a quick model is seen at once, and a slow one is not pestered.
    await pause(Math.min(1000, Math.max(ready.command ? 100 : 5, (performance.now() - began) / 30)), signal);
  }
}

/** `node:http` with no agent ignores proxy variables, as a probe of loopback must. */
function probeHttp(port: number, path: string, signal: AbortSignal): Promise<string | undefined> {
  const url = new URL(`http://127.0.0.1:${port}/${path.replace(/^\//, '')}`);
  return new Promise((resolve) => {
    get(url, { agent: false, signal }, (response) => {
      const { statusCode = 0 } = response.resume().on('error', () => undefined);
      resolve(statusCode >= 200 && statusCode < 300 ? undefined : `GET ${url.href} answered ${statusCode}`);
    }).on('error', (error) => resolve(`GET ${url.href} gave ${codeOf(error) ?? error.message}`));
  });
}

function probeTcp(port: number, signal: AbortSignal): Promise<string | undefined> {
  return new Promise((resolve) => {
    const socket = connect({ port, host: '127.0.0.1', signal }, () => {
      socket.end();
      resolve(undefined);
    }).on('error', (error) => resolve(`connecting to 127.0.0.1:${port} gave ${codeOf(error) ?? error.message}`));
  });
}

async function probeCommand(
  stage: Stage,
  role: Role,
  command: ModelSpec['command'],
  signal: AbortSignal,
): Promise<string | undefined> {
  const { env, cwd, devices } = role.process;
  const child = await start(stage, {
    ...role,
    name: `${role.name}.ready`,
    label: 'Its ready command',
    process: { command, env, cwd, devices },
  });
  try {
    const exit = await untilAborted(child.exited, signal);
    return exit.exitCode === 0 ? undefined : `its ready command ${describeExit(exit)}`;
  } finally {
    await child.stop(0);
  }
}
