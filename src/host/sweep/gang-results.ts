import type { SceneExchange } from './endpoint.js';

type Posted = SceneExchange['results'][number];

/** Holds rank 0's results until the whole gang is past their points, since another rank may yet fail, crash or hang. */
export class GangResults {
  readonly #results = new Map<number, Posted>();
  readonly #failures = new Map<number, Posted>();

  note(rank: number, results: Posted[]): void {
    for (const result of results) {
      const { index, outcome, message } = result;
      if (rank === 0 && !this.#results.has(index)) this.#results.set(index, result);
      if (rank === 0 || outcome !== 'failed' || this.#failures.has(index)) continue;
      const why = typeof message === 'string' ? `: ${message}` : '.';
      this.#failures.set(index, { index, outcome, message: `Rank ${rank} failed${why}` });
    }
  }

  /** Rank 0's trials go with its verdict: they were made beside a rank that did not work. */
  take(): Posted[] {
    const results = [...this.#results.values()].map((result) =>
      result.outcome === 'failed' ? result : (this.#failures.get(result.index) ?? result),
    );
    this.#results.clear();
    this.#failures.clear();
    return results;
  }
}
