import { createHash, type Hash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { appendFile, mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '../../os/files.js';

/** Blobs that have arrived in part, each in a file named by its digest. The caller takes turns on one digest. */
export class Partials {
  /** Saves reading a large file again at its end. Lost at a restart, and then rebuilt from the file. */
  readonly #running = new Map<string, { hash: Hash; size: number }>();

  constructor(private readonly dir: string) {}

  file(sha256: string): string {
    return join(this.dir, sha256);
  }

  async size(sha256: string): Promise<number> {
    return (await unlessMissing(stat(this.file(sha256))))?.size ?? 0;
  }

  /** Adds what is new in a piece, and returns the size held. A piece that would leave a gap is ignored. */
  async add(sha256: string, offset: number, bytes: Uint8Array): Promise<number> {
    const held = await this.size(sha256);
    if (offset > held || offset + bytes.length <= held) return held;
    const fresh = bytes.subarray(held - offset);
    const hash = await this.#hash(sha256, held);
    await mkdir(this.dir, { recursive: true, mode: 0o700 });
    await appendFile(this.file(sha256), fresh);
    this.#running.set(sha256, { hash: hash.update(fresh), size: held + fresh.length });
    return held + fresh.length;
  }

  async digest(sha256: string): Promise<string> {
    return (await this.#hash(sha256, await this.size(sha256))).copy().digest('hex');
  }

  async remove(sha256: string): Promise<void> {
    this.#running.delete(sha256);
    await rm(this.file(sha256), { force: true });
  }

  async digests(): Promise<string[]> {
    return (await unlessMissing(readdir(this.dir))) ?? [];
  }

  async #hash(sha256: string, size: number): Promise<Hash> {
    const running = this.#running.get(sha256);
    if (running?.size === size) return running.hash;
    const hash = createHash('sha256');
    if (size > 0) for await (const chunk of createReadStream(this.file(sha256))) hash.update(chunk as Buffer);
    return hash;
  }
}
