import { createHash } from 'node:crypto';
import { constants, mkdir, open, readFile, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { BlobSource } from '../../client/blobs.js';
import { unlessMissing, writeAtomic } from '../../os/files.js';

const NOTE_VERSION = 1;
const CHUNK_BYTES = 1024 ** 2;
const AT_ONCE = 16;

/** A scene may have put a link or a FIFO where a file is expected: never follow the one or wait on the other. */
export function openPlain(path: string): Promise<FileHandle> {
  return open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
}

/** Reads up to `end`, or to the file's end if that comes first. */
export async function* readChunks(path: string, start: number, end: number): AsyncIterable<Buffer> {
  const file = await openPlain(path);
  try {
    for (let position = start; position < end;) {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - position)), {
        position,
      });
      if (bytesRead === 0) return;
      position += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

export async function hashFile(
  path: string,
  maxBytes: number,
  onProgress: () => void,
): Promise<{ size: number; sha256: string }> {
  const hash = createHash('sha256');
  let size = 0;
  for await (const chunk of readChunks(path, 0, maxBytes)) {
    hash.update(chunk);
    size += chunk.length;
    onProgress();
  }
  return { size, sha256: hash.digest('hex') };
}

export function sourceOf({ file, size, sha256 }: { file: string; size: number; sha256: string }): BlobSource {
  return { size, sha256, open: (offset = 0) => readChunks(file, offset, size) };
}

/** Like `Promise.all` over a map, with few files open at once. */
export async function mapFiles<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += AT_ONCE)
    results.push(...(await Promise.all(items.slice(at, at + AT_ONCE).map(work))));
  return results;
}

export async function writeNote(path: string, content: unknown): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeAtomic(path, JSON.stringify({ version: NOTE_VERSION, content }));
}

export async function readNote<T>(path: string): Promise<T | undefined> {
  const text = await unlessMissing(readFile(path, 'utf8'));
  if (text === undefined) return undefined;
  const { version, content } = JSON.parse(text) as { version: number; content: T };
  if (version !== NOTE_VERSION)
    throw new Error(`${path} is in format ${version}, from a newer Showrunner. Upgrade this one.`);
  return content;
}
