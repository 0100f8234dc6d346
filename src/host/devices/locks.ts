import { join } from 'node:path';
import { messageOf } from '../../domain/errors.js';
import { isLocked, tryLock, type FileLock } from '../../os/lock.js';
import type { Reading } from './vendor.js';

/** The machine-wide locks on real devices. While an episode runs, its guardian holds them. */
export class DeviceLocks {
  readonly #files = new Map<number, string>();
  readonly #kept = new Map<number, FileLock | undefined>();

  constructor(lockDir: string, devices: Reading[]) {
    for (const { device, key } of devices) {
      if (device.vendor === 'virtual') continue;
      this.#files.set(device.index, join(lockDir, `device-${device.vendor}-${key.replace(/[^\w.-]/g, '_')}.lock`));
    }
  }

  fileOf(index: number): string | undefined {
    return this.#files.get(index);
  }

  /** Why this device's lock cannot be had. */
  obstacle(index: number): string | undefined {
    const file = this.fileOf(index);
    try {
      return file && isLocked(file) ? 'another worker holds it' : undefined;
    } catch (error) {
      return `its lock cannot be checked: ${messageOf(error)}`;
    }
  }

  /** Keeps other workers off a device that is not proven clean, unless someone holds its lock already. */
  keep(index: number): void {
    const file = this.fileOf(index);
    try {
      if (file && !this.#kept.get(index)) this.#kept.set(index, tryLock(file));
    } catch {
      // Then no lease can take this lock either, and that one reports the cause.
    }
  }

  release(index: number): void {
    this.#kept.get(index)?.release();
    this.#kept.delete(index);
  }
}
