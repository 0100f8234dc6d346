import type { Readable } from 'node:stream';
import { isTransient, type Transport } from '../../client/transport.js';
import { readBlob } from '../../client/blobs.js';
import { messageOf } from '../../domain/errors.js';
import { Problem } from '../../domain/problem.js';

/** How a server tells one content of a URL from the next. */
export interface Version {
  etag?: string;
  lastModified?: string;
  /** A digest of where the redirects ended; the other two mean nothing elsewhere. */
  place?: string;
}

export interface SourceRequest {
  /** Where to resume. */
  offset: number;
  /** Of the bytes before `offset`. Without one the caller has a digest, and takes the risk. */
  partial?: Version;
  /** Of a whole copy in the cache. */
  cached?: Version;
  signal: AbortSignal;
}

export interface Body {
  /** The one asked for, or 0. */
  offset: number;
  totalBytes: number | undefined;
  version: Version | undefined;
  chunks: AsyncIterable<Uint8Array>;
}

/** Somewhere to download one file from. */
export interface Source {
  /** A digest of the address and the credentials. */
  id: string;
  /** Known to exist, so worth waiting for even if it does not answer at first. */
  patient?: boolean;
  open(request: SourceRequest): Promise<Body | 'unchanged'>;
}

/** A source's own account of a failure. Any other error of a source counts as a cut, and is retried. */
export class SourceError extends Error {
  constructor(
    message: string,
    readonly details: { transient: boolean; status?: number; retryAfterMs?: number; cause?: unknown },
  ) {
    super(message, { cause: details.cause });
  }
}

export function isTransientStatus(status: number): boolean {
  return status === 408 || status === 429 || (status >= 500 && status !== 501 && status !== 505);
}

/** Where a response's body lies in the whole file. */
export function extentOf(
  range: string | undefined,
  length: string | number | undefined,
): Omit<Body, 'version' | 'chunks'> {
  const [, start, total] = /^bytes (\d+)-\d+\/(\d+|\*)$/.exec(range ?? '') ?? [];
  const count = (text: string | number | undefined): number | undefined =>
    /^\d+$/.test(String(text)) ? Number(text) : undefined;
  return start ? { offset: Number(start), totalBytes: count(total) } : { offset: 0, totalBytes: count(length) };
}

/** A stream's own iterator drops what had arrived but was not yet read when the line was cut. */
export async function* chunksOf(body: Readable): AsyncIterable<Uint8Array> {
  try {
    yield* body;
  } catch (error) {
    const rest = body.read() as Uint8Array | null;
    if (rest) yield rest;
    throw error;
  }
}

export function blobSource(transport: Transport, sha256: string): Source {
  return {
    id: 'store',
    patient: true,
    async open({ offset, signal }) {
      try {
        const { status, headers, body } = await readBlob(transport, sha256, { offset, signal });
        if (status === 206 && !headers.has('content-range')) throw new Problem(416, 'range', 'the blob is shorter');
        return {
          ...extentOf(headers.get('content-range') ?? undefined, headers.get('content-length') ?? undefined),
          version: undefined,
          chunks: (body ?? new Blob([]).stream()) as AsyncIterable<Uint8Array>,
        };
      } catch (cause) {
        const status = cause instanceof Problem ? cause.status : undefined;
        throw new SourceError(messageOf(cause), { transient: isTransient(cause), status, cause });
      }
    },
  };
}
