import { bisect, fairCoinTail, Z_95 } from './distributions.js';

export type Interval = [low: number, high: number];

/** Wilson's 95% interval for a success rate. Without trials, the rate may be anything. */
export function wilsonInterval(successes: number, trials: number): Interval {
  if (trials === 0) return [0, 1];
  const square = Z_95 ** 2;
  const centre = (successes + square / 2) / (trials + square);
  const half = (Z_95 * Math.sqrt((successes * (trials - successes)) / trials + square / 4)) / (trials + square);
  return [successes === 0 ? 0 : centre - half, successes === trials ? 1 : centre + half];
}

/** The two-sided p-value of McNemar's exact test, from the pairs in which only one side succeeded. */
export function mcNemarPValue(onlyA: number, onlyB: number): number {
  return Math.abs(onlyA - onlyB) <= 1 ? 1 : 2 * fairCoinTail(Math.min(onlyA, onlyB), onlyA + onlyB);
}

/**
 * Tango's 95% score interval for B's rate minus A's, on paired trials. The usual normal interval has no width when the
 * sides never disagree, which would claim certainty from three pairs.
 */
export function pairedDifferenceInterval(onlyA: number, onlyB: number, pairs: number): Interval {
  if (pairs === 0) return [-1, 1];
  const score = (difference: number): number => {
    // The likeliest chance that only A succeeds, given this difference, is the root of a quadratic.
    const linear = (2 * pairs - onlyB + onlyA) * difference - onlyA - onlyB;
    const constant = -onlyA * difference * (1 - difference);
    const chance = (Math.sqrt(Math.max(0, linear ** 2 - 8 * pairs * constant)) - linear) / (4 * pairs);
    return (onlyB - onlyA - pairs * difference) / Math.sqrt(pairs * (2 * chance + difference * (1 - difference)));
  };
  const observed = (onlyB - onlyA) / pairs;
  return [bisect(-1, observed, (low) => score(low) > Z_95), bisect(observed, 1, (high) => score(high) > -Z_95)];
}
