import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { codeOf } from '../../domain/errors.js';

/** File times are coarse: a second write this soon after the first may leave them as they are. */
const SETTLE_MS = 50;

/** The SHA-256 of files, each read again only when it has changed. */
export class Digests {
  readonly #known = new Map<string, { stamp: string; sha256: string }>();

  /** `role` names the file in errors. */
  async of(file: string, role: string): Promise<string> {
    try {
      const found = await stat(file);
      if (!found.isFile()) throw new Error('not a file');
      // The change time catches a replacement that keeps size and modification time, as `cp -p` can.
      const stamp = [found.ino, found.size, found.mtimeMs, found.ctimeMs].join();
      const known = this.#known.get(file);
      if (known?.stamp === stamp) return known.sha256;
      const settled = Math.abs(Date.now() - found.ctimeMs) > SETTLE_MS;
      const hash = createHash('sha256');
      for await (const chunk of createReadStream(file, { highWaterMark: 256 * 1024 })) hash.update(chunk as Buffer);
      const sha256 = hash.digest('hex');
      if (settled) this.#known.set(file, { stamp, sha256 });
      return sha256;
    } catch (cause) {
      const code = codeOf(cause);
      const why = code === 'ENOENT' ? 'is missing' : code ? `cannot be read (${code})` : 'is not a file';
      throw new Error(`The ${role} ${file} ${why}.`, { cause });
    }
  }

  forget(): void {
    this.#known.clear();
  }
}
