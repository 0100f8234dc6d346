import { naturalOrder } from './format.js';
import { paramOf, type TrialRow } from './trial-row.js';

export interface Pairing {
  /** The parameters that vary within either sweep. */
  pairedBy: string[];
  /** Parameters that are constant within each sweep and differ between them: what is being compared. */
  settings: { name: string; a: string | null; b: string | null }[];
  pairs: [a: TrialRow, b: TrialRow][];
}

export function pairTrials(a: TrialRow[], b: TrialRow[]): Pairing {
  const names = new Set<string>();
  for (const rows of [a, b]) for (const row of rows) for (const name of Object.keys(row.params)) names.add(name);
  const first = ([row]: TrialRow[], name: string): string | null => (row ? paramOf(row, name) : null);
  const varies = (name: string): boolean =>
    [a, b].some((rows) => rows.some((row) => paramOf(row, name) !== first(rows, name)));

  const pairedBy = [...names].filter(varies).sort(naturalOrder);
  const settings = [...names]
    .filter((name) => !pairedBy.includes(name))
    .map((name) => ({ name, a: first(a, name), b: first(b, name) }))
    .filter((setting) => setting.a !== setting.b);
  const partners = keyed(b, pairedBy);
  const pairs: Pairing['pairs'] = [];
  for (const [key, row] of keyed(a, pairedBy)) {
    const partner = partners.get(key);
    if (partner) pairs.push([row, partner]);
  }
  return { pairedBy, settings, pairs };
}

/** Repeats are numbered by point and not by row, so a point that crashed before its trials shifts no later pair. */
function keyed(rows: TrialRow[], names: string[]): Map<string, TrialRow> {
  const repeats = new Map<string, { point: number; number: number }>();
  const byKey = new Map<string, TrialRow>();
  for (const row of rows.toSorted((x, y) => x.point - y.point || x.index - y.index)) {
    const values = JSON.stringify(names.map((name) => paramOf(row, name)));
    const last = repeats.get(values);
    const repeat = last?.point === row.point ? last : { point: row.point, number: (last?.number ?? 0) + 1 };
    repeats.set(values, repeat);
    byKey.set(`${values} ${repeat.number} ${row.index}`, row);
  }
  return byKey;
}
