import { formatBytes } from '../units.js';

export const MAX_DOCUMENT_BYTES = 256 * 1024;
export const MAX_DEPTH = 32;
export const MAX_ALIASES = 1000;

export const TOO_DEEP = `Nested more than ${MAX_DEPTH} levels deep`;

export function tooLarge(maxBytes = MAX_DOCUMENT_BYTES): string {
  return `Larger than the limit of ${formatBytes(maxBytes)}. Put bulky data in a file, and give that as an input`;
}

export function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}

export function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth >= MAX_DEPTH || Object.values(value).some((item) => isTooDeep(item, depth + 1));
}
