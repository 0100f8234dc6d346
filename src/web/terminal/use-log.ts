import { useEffect, useState } from 'preact/hooks';
import { streamLogs } from '../../client/logs.js';
import { retrying } from '../../client/retry.js';
import { messageOf } from '../../domain/errors.js';
import { transport } from '../api.js';
import { isVisible } from '../live.js';
import { useShared } from '../shared.js';
import { Screen } from './screen.js';

const TAIL_BYTES = 512 * 1024;
const NEWLINE = 10;
const REDRAW_MS = 60;

export interface LogName {
  id: string;
  /** By default the scene, and the latest attempt. */
  process?: string;
  attempt?: number;
  /** Only these bytes. */
  range?: { start: number; end: number };
}

class Log {
  readonly screen = new Screen();
  readonly decoder = new TextDecoder();
  /** Of the next byte; undefined before the first. */
  offset?: number;
  startsLate = false;
  hasEnded = false;
  problem?: string;
}

/** Follows the end of one log. Give the component a key, as the name is not expected to change. */
export function useLog({ id, process, attempt, range }: LogName): Log {
  const [log] = useState(() => new Log());
  const [, redraw] = useState({});
  // A browser has six connections to a server for all its tabs, so a hidden tab gives its stream up.
  const visible = useShared(isVisible);

  useEffect(() => {
    if (!visible || log.hasEnded) return undefined;
    const left = new AbortController();
    const { signal } = left;
    let timer: number | undefined;
    async function follow(): Promise<void> {
      const { start = 0, end = Infinity } = range ?? {};
      const first = range && Math.max(start, end - TAIL_BYTES);
      const from = { offset: log.offset ?? first, tail: (log.offset ?? first) === undefined ? TAIL_BYTES : undefined };
      if (start === end) return;
      for await (const { offset, bytes } of streamLogs(transport, id, { process, attempt, signal, ...from })) {
        const isMidLine = log.offset === undefined && offset > start;
        log.startsLate ||= isMidLine;
        const wanted = bytes.subarray(isMidLine ? bytes.indexOf(NEWLINE) + 1 : 0, end - offset);
        log.screen.write(log.decoder.decode(wanted, { stream: true }));
        log.offset = offset + bytes.length;
        if (log.offset >= end) return;
        timer ??= setTimeout(() => {
          timer = undefined;
          redraw({});
        }, REDRAW_MS);
      }
    }
    void retrying(follow, { signal })
      .then(() => (log.hasEnded = true))
      .catch((error: unknown) => (log.problem = signal.aborted ? undefined : messageOf(error)))
      .then(() => redraw({}));
    return () => left.abort();
  }, [visible]);
  return log;
}
