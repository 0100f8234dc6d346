// A tool's own report: JSON, JSON Lines or CSV, and the values that a path picks from it.
import { extname } from 'node:path';
import { decodeText } from '../../domain/document/decode.js';
import { isMap, quote } from '../../domain/document/issues.js';
import { messageOf } from '../../domain/errors.js';
import { parseLenientJson } from '../../domain/result.js';
import { EpisodeError } from '../../domain/states.js';
import { formatBytes } from '../../domain/units.js';
import { isWrittenSince, readRange, withFile } from './files.js';
import type { Sandbox } from './sandbox.js';

export const MAX_DATA_BYTES = 16 * 1024 ** 2;

export interface DataFile {
  /** For JSON Lines and CSV, the list of rows. */
  value: unknown;
  isCsv: boolean;
}

export interface Picked {
  values: unknown[];
  /** The path was applied to each row, rather than to the whole. */
  byRow: boolean;
}

/** For each list of candidates, the first that matches anything. Only the first candidate's syntax is the user's. */
const QUERY = `({ value, paths }) => paths.map((candidates) => {
  let error;
  for (const [index, { path, byRow }] of candidates.entries()) {
    try {
      const values = load().query(value, path);
      if (values.length > 0) return { values, byRow };
    } catch (thrown) {
      if (index === 0) error = thrown.message;
    }
  }
  return { values: [], byRow: false, error };
})`;

/** `paths` are those that will be picked; the plain names among them mark a CSV file's header. */
export async function readDataFile(file: string, name: string, sinceMs: number, paths: string[]): Promise<DataFile> {
  const bytes = await withFile(file, async (handle, stats) => {
    if (!isWrittenSince(stats, sinceMs)) {
      const when = stats.mtime.toISOString();
      throw new EpisodeError('result_missing', `The scene did not write ${name}: that file is older, from ${when}.`);
    }
    if (stats.size > MAX_DATA_BYTES) throw new Error(`It is larger than ${formatBytes(MAX_DATA_BYTES)}.`);
    return readRange(handle, 0, stats.size);
  });
  if (!bytes) throw new EpisodeError('result_missing', `The scene did not write ${name}: there is no ${file}.`);

  const extension = extname(file).toLowerCase();
  if (!['.csv', '.tsv'].includes(extension)) {
    const text = decodeText(bytes);
    if (['.jsonl', '.ndjson'].includes(extension)) return { value: parseLines(text), isCsv: false };
    if (extension === '.json' || /^\s*[[{]/.test(text)) return { value: parseJsonOrLines(text), isCsv: false };
  }
  const { parseCsv } = await import('../../domain/document/csv.js');
  return { value: parseCsv(bytes, name, { expect: paths.filter((path) => !/^[$[]/.test(path)) }), isCsv: true };
}

/** Throws when a path matches nothing. */
export async function pick(sandbox: Sandbox, { value }: DataFile, paths: string[]): Promise<Picked[]> {
  const input = { value, paths: paths.map((path) => readingsOf(path, Array.isArray(value))) };
  const results = await sandbox.run<(Picked & { error?: string })[]>(QUERY, input, MAX_DATA_BYTES);
  for (const [index, { values, error }] of results.entries()) {
    if (values.length > 0) continue;
    const advice = error ? `It is not a valid JSONPath either: ${error}` : outline(value);
    throw new Error(`Nothing matches ${quote(paths[index])}. ${advice}`);
  }
  return results;
}

/** A path may leave out `$.`, may be a key with any characters, and in a list of rows may be meant for each row. */
function readingsOf(path: string, hasRows: boolean): { path: string; byRow: boolean }[] {
  const segments = [path.replace(/^\$|^(?![.[])/, (dollar) => (dollar ? '' : '.')), `[${JSON.stringify(path)}]`];
  return [
    ...segments.map((segment) => ({ path: `$${segment}`, byRow: false })),
    ...(hasRows ? segments.reverse().map((segment) => ({ path: `$[*]${segment}`, byRow: true })) : []),
  ];
}

function outline(value: unknown): string {
  if (Array.isArray(value) && value.length === 0) return 'The file has no rows.';
  const sample: unknown = Array.isArray(value) ? value[0] : value;
  if (!isMap(sample)) return `The file holds ${quote(value)}.`;
  const keys = Object.keys(sample).slice(0, 20).map(quote).join(', ');
  return `${sample === value ? 'The file' : 'Its first row'} has the keys ${keys || '(none)'}.`;
}

function parseJsonOrLines(text: string): unknown {
  try {
    return parseLenientJson(text);
  } catch (error) {
    // Tools often give the name .json to one object a line.
    if (/^\s*\{.*\}[ \t]*\n\s*\{/.test(text.slice(0, 1024 ** 2))) return parseLines(text);
    throw error;
  }
}

function parseLines(text: string): unknown[] {
  return text.split('\n').flatMap((line, index) => {
    try {
      return line.trim() === '' ? [] : [parseLenientJson(line.trim())];
    } catch (cause) {
      throw new Error(`Line ${index + 1}: ${messageOf(cause)}`, { cause });
    }
  });
}
