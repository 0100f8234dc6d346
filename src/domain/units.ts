const MS_PER: Record<string, number> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const DURATION_PART = /(\d+(?:\.\d+)?)\s*(ms|d|h|min|m|sec|s)\s*/gy;
const BYTE_POWERS = ['', 'k', 'm', 'g', 't'];

/** Reads `90`, `90s` or `1h30m`; a bare number is seconds. Returns undefined for anything else. */
export function parseDurationMs(value: string | number): number | undefined {
  const text = String(value).trim();
  if (/^\d+(\.\d+)?$/.test(text)) return Math.round(Number(text) * 1000);
  const parts = [...text.matchAll(DURATION_PART)];
  if (parts.length === 0 || parts.map((part) => part[0]).join('') !== text) return undefined;
  const unitMs = (unit = ''): number => MS_PER[unit === 'ms' ? unit : unit.charAt(0)] ?? NaN;
  return Math.round(parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * unitMs(unit), 0));
}

/** For a duration that a schema has already accepted. */
export function durationMs(value: string | number): number {
  const ms = parseDurationMs(value);
  if (ms === undefined) throw new RangeError(`"${value}" is not a duration such as 90s or 1h30m.`);
  return ms;
}

/** Like `durationMs`, for a limit that may be `none`. */
export function limitMs(value: string | number): number | null {
  return value === 'none' ? null : durationMs(value);
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))}s`;
  const seconds = Math.round(ms / 1000);
  const pair = (big: number, bigUnit: string, small: number, smallUnit: string): string =>
    `${Math.floor(big)}${bigUnit}${small >= 1 ? `${Math.floor(small)}${smallUnit}` : ''}`;
  if (seconds < 3600) return pair(seconds / 60, 'm', seconds % 60, 's');
  if (seconds < 86_400) return pair(seconds / 3600, 'h', (seconds % 3600) / 60, 'm');
  return pair(seconds / 86_400, 'd', (seconds % 86_400) / 3600, 'h');
}

/** Reads `500MB` (powers of 1000), `20GiB` or `20G` (powers of 1024), or a bare count of bytes. */
export function parseBytes(value: string | number): number | undefined {
  const match = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?b|i)?|b)?$/.exec(String(value).trim().toLowerCase());
  if (!match) return undefined;
  const [, amount, prefix = '', suffix] = match;
  return Math.round(Number(amount) * (suffix === 'b' ? 1000 : 1024) ** BYTE_POWERS.indexOf(prefix));
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const unit = ['B', 'KiB', 'MiB', 'GiB', 'TiB'][power] ?? '';
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${unit}`;
}
