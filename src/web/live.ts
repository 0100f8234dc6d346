import { useEffect, useRef, useState } from 'preact/hooks';
import type { CallOptions } from '../client/transport.js';
import { Problem } from '../domain/problem.js';
import { caller, lostAt } from './api.js';
import { Shared, useShared } from './shared.js';

const ANSWER_LIMIT_MS = 10_000;
const RETRY_MS = 1500;
const REMEMBERED = 30;

export interface Live<T> {
  data: T | undefined;
  /** The server's refusal. Its silence is told once, for the whole page. */
  problem: Problem | undefined;
}

export const isVisible = new Shared(!document.hidden);
document.addEventListener('visibilitychange', () => isVisible.set(!document.hidden));

const generation = new Shared(0);
/** So that going back to a view draws it at once. */
const recent = new Map<string, unknown>();
caller.watch(() => recent.clear());

/** Has every view ask again now, as after an action. */
export function refresh(): void {
  generation.set(generation.value + 1);
}

/**
 * Loads what `key` names, and again `everyMs` after each answer while the tab is visible; with null, only when that
 * changes. The last answer stays until the next is there, even across keys, so nothing flickers.
 */
export function useLive<T>(key: string, load: (options: CallOptions) => Promise<T>, everyMs: number | null): Live<T> {
  const [live, setLive] = useState<Live<T>>({ data: recent.get(key) as T | undefined, problem: undefined });
  const latestLoad = useRef(load);
  latestLoad.current = load;
  const [visible, round] = [useShared(isVisible), useShared(generation)];

  useEffect(() => {
    if (!visible && recent.has(key)) return undefined;
    const left = new AbortController();
    let timer: number | undefined;
    async function ask(): Promise<void> {
      const startedAt = performance.now();
      let waitMs = everyMs;
      try {
        const signal = AbortSignal.any([left.signal, AbortSignal.timeout(ANSWER_LIMIT_MS)]);
        const data = await latestLoad.current({ signal });
        if (left.signal.aborted) return;
        remember(key, data);
        lostAt.set(null);
        setLive({ data, problem: undefined });
      } catch (error) {
        if (left.signal.aborted) return;
        // A 5xx without our code comes from a proxy in front of a server that is away.
        const problem = error instanceof Problem && error.code !== 'unknown' ? error : undefined;
        const isRefusal = problem !== undefined && problem.status < 500;
        lostAt.set(problem ? null : (lostAt.value ?? Date.now()));
        if (problem) setLive(({ data }) => ({ data: isRefusal ? undefined : data, problem }));
        if (!isRefusal) waitMs = RETRY_MS;
      }
      // A slow answer is asked for less often, so that an open page never keeps the server busy.
      const restMs = lostAt.value === null ? 4 * (performance.now() - startedAt) : 0;
      if (visible && waitMs !== null) timer = setTimeout(() => void ask(), Math.max(waitMs, Math.min(restMs, 10_000)));
    }
    void ask();
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [key, everyMs, visible, round]);
  return live;
}

function remember(key: string, data: unknown): void {
  recent.delete(key);
  recent.set(key, data);
  for (const oldest of [...recent.keys()].slice(0, -REMEMBERED)) recent.delete(oldest);
}
