import { isUtf8 } from 'node:buffer';
import { on, once } from 'node:events';
import { createReadStream } from 'node:fs';
import { open } from 'node:fs/promises';
import { pipeline, Readable } from 'node:stream';
import { promisify } from 'node:util';
import * as zlib from 'node:zlib';
import type { ReadEntry } from 'tar';
import type { Entry, Options, ZipFile } from 'yauzl';
import { codeOf } from '../../domain/errors.js';

export interface Member {
  name: string;
  kind: 'file' | 'folder' | 'link' | 'hard link';
  size: number;
  executable: boolean;
  target: string;
  /** A file's bytes. Read them before asking for the next member. */
  chunks: AsyncIterable<Uint8Array>;
}

const OTHER_FORMATS = { fd377a585a: 'xz', '425a68': 'bzip2', '28b52ffd': 'zstd', '377abcaf': '7z', '52617221': 'rar' };
const TAR_KINDS: Record<string, Member['kind']> = {
  File: 'file',
  OldFile: 'file',
  ContiguousFile: 'file',
  Directory: 'folder',
  GNUDumpDir: 'folder',
  SymbolicLink: 'link',
  Link: 'hard link',
};
const MAX_LINK_BYTES = 4096;

/** Tells the format by the first bytes, since a URL often has no extension. */
export async function* membersOf(path: string): AsyncIterable<Member> {
  const file = await open(path);
  const { buffer: head } = await file.read(Buffer.alloc(512), 0, 512, 0).finally(() => file.close());
  const magic = head.toString('latin1', 257, 262) === 'ustar' ? '' : head.toString('hex', 0, 8);
  const other = Object.entries(OTHER_FORMATS).find(([start]) => magic.startsWith(start))?.[1];
  if (other) throw new Error(`it is compressed with ${other}; use tar, tar.gz or zip`);
  yield* /^504b0[35]0[46]/.test(magic) ? zipMembers(path) : tarMembers(path, magic.startsWith('1f8b'));
}

async function* tarMembers(path: string, gzipped: boolean): AsyncIterable<Member> {
  const { Parser } = await import('tar');
  const parser = new Parser({ strict: true, brotli: false, zstd: false });
  const file = createReadStream(path, { highWaterMark: 256 * 1024 });
  // The parser's own gunzip would inflate a whole chunk in memory at once.
  const bytes: Readable = gzipped
    ? pipeline(file, zlib.createGunzip({ chunkSize: 256 * 1024 }), () => undefined)
    : file;
  let current: Readable | undefined;
  let complete = false;
  parser.on('eof', () => (complete = true));
  parser.on('error', (error: Error) => current?.destroy(error));
  parser.on('ignoredEntry', (entry: ReadEntry) => parser.emit('error', unsupported(entry)));
  const entries = on(parser, 'entry', { close: ['end'] }) as AsyncIterable<[ReadEntry]>;
  const feed = async (): Promise<void> => {
    let size = 0;
    for await (const chunk of bytes as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (!parser.write(chunk)) await once(parser, 'drain');
    }
    // The parser notices a cut inside a file's bytes, but not one inside a header.
    if (size % 512 !== 0 && !complete) throw new Error('it is cut short, or is no archive');
    parser.end();
  };
  feed().catch((error: unknown) => parser.emit('error', error));
  try {
    for await (const [entry] of entries) {
      const kind = TAR_KINDS[entry.type];
      if (!kind || entry.path.includes('GNUSparseFile.')) throw unsupported(entry);
      const chunks = (current = new Readable({ read: () => entry.resume() }).on('error', () => undefined));
      entry.on('end', () => chunks.push(null));
      entry.on('data', (chunk: Buffer) => chunks.push(chunk) || entry.pause());
      const { path: name, size, mode = 0, linkpath: target = '' } = entry;
      yield { name, kind, size, executable: (mode & 0o100) !== 0, target, chunks };
      chunks.resume();
    }
  } catch (cause) {
    if (current || !/^TAR_(ENTRY_INVALID|BAD_ARCHIVE)$/.test(codeOf(cause) ?? '')) throw cause;
    const what = gzipped ? 'a single gzipped file; unpack that in a setup step' : 'no archive';
    throw new Error(`it is ${what}`, { cause });
  } finally {
    bytes.destroy();
    file.destroy();
  }
}

function unsupported({ path, type }: ReadEntry): Error {
  return new Error(`"${path}" (${type}) is sparse, or not a file, a folder or a link`);
}

async function* zipMembers(path: string): AsyncIterable<Member> {
  const { default: yauzl } = await import('yauzl');
  const options = { lazyEntries: true, decodeStrings: false, autoClose: false };
  const zip = await promisify<string, Options, ZipFile>(yauzl.open)(path, options);
  try {
    const entries = on(zip, 'entry', { close: ['end'] }) as AsyncIterable<[Entry]>;
    zip.readEntry();
    for await (const [entry] of entries) {
      // macOS and Linux write UTF-8 names without saying so.
      const name = isUtf8(entry.fileNameRaw)
        ? entry.fileNameRaw.toString()
        : yauzl.getFileNameLowLevel(entry.generalPurposeBitFlag, entry.fileNameRaw, entry.extraFields, true);
      if (entry.isEncrypted()) throw new Error(`"${name}" is encrypted`);
      const mode = entry.externalFileAttributes >>> 16;
      const kind = /[\\/]$/.test(name) ? 'folder' : (mode & 0o170000) === 0o120000 ? 'link' : 'file';
      const chunks = zipChunks(zip, entry, name);
      let target = '';
      if (kind === 'link') {
        if (entry.uncompressedSize > MAX_LINK_BYTES) throw new Error(`the link "${name}" is too long`);
        target = Buffer.concat(await Readable.from(chunks).toArray()).toString();
      }
      yield { name, kind, size: entry.uncompressedSize, executable: (mode & 0o100) !== 0, target, chunks };
      zip.readEntry();
    }
  } finally {
    zip.close();
  }
}

async function* zipChunks(zip: ZipFile, entry: Entry, name: string): AsyncIterable<Uint8Array> {
  const stream = await new Promise<Readable>((resolve, reject) =>
    zip.openReadStream(entry, (error, opened) => (error ? reject(error) : resolve(opened))),
  );
  let crc = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    crc = zlib.crc32(chunk, crc);
    yield chunk;
  }
  if (crc !== entry.crc32) throw new Error(`"${name}" fails its CRC check`);
}
