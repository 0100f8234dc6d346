import { percent } from './format.js';
import type { Report } from './report.js';

/** Why a report does not show a success rate of at least `minRate`. Errors have no verdict yet, so they must not decide. */
export function whyBelow(
  { rate, successes, failures, errors }: Pick<Report, 'rate' | 'successes' | 'failures' | 'errors'>,
  minRate: number,
): string | undefined {
  if (rate === null) return 'no trial has a success value';
  if (rate < minRate) return `the rate is ${percent(rate)}`;
  const lowest = successes / (successes + failures + errors);
  if (lowest >= minRate) return undefined;
  return `the rate is ${percent(rate)}, but its ${errors} error(s) could bring it down to ${percent(lowest)}. "rerun" tries them again`;
}
