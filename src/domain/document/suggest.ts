import { distance } from 'fastest-levenshtein';

/** The candidate that a word is most likely a slip for, if any is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  const typed = simplify(word.slice(0, 256));
  let best: string | undefined;
  let bestScore = Math.min(3, Math.max(1, Math.floor(typed.length / 3))) + 1;
  for (const candidate of candidates) {
    const score = slips(typed, simplify(candidate));
    if (score < bestScore) [best, bestScore] = [candidate, score];
  }
  return best;
}

/** A sentence to append to a message, or nothing. */
export function didYouMean(word: string, candidates: Iterable<string>): string {
  const guess = nearest(word, candidates);
  return guess === undefined ? '' : ` Did you mean ${guess}?`;
}

function simplify(word: string): string {
  return word.toLowerCase().replace(/[-_\s]/g, '');
}

/** Two swapped letters are one slip, though they are two edits. */
function slips(a: string, b: string): number {
  const edits = distance(a, b);
  const letters = (word: string): string => word.split('').sort().join('');
  return edits === 2 && letters(a) === letters(b) ? 1 : edits;
}
