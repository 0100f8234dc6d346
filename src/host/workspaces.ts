import { randomUUID } from 'node:crypto';
import { constants, existsSync, mkdirSync, readdirSync, renameSync } from 'node:fs';
import { cp, lstat, mkdir, rename } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { removeTree, renameOver, syncFolder } from '../os/files.js';

const FORMAT = 'v1';

/**
 * Folders that persist between episodes. An episode works in `live`, whose path never changes, since virtual
 * environments and the like break when moved. Beside it lies `before-LEASE`, a copy from before that lease, which is
 * dropped to commit and moved back to restore. Each is one rename, so a crash anywhere leaves one or the other.
 */
export class Workspaces {
  readonly #dir: string;
  readonly #removed: string;

  constructor(root: string) {
    this.#dir = join(root, FORMAT);
    this.#removed = join(root, 'removed');
    mkdirSync(this.#dir, { recursive: true, mode: 0o700 });
  }

  names(): string[] {
    return readdirSync(this.#dir);
  }

  pathOf(name: string): string {
    return join(this.#dir, name, 'live');
  }

  async begin(name: string, leaseDir: string, signal: AbortSignal): Promise<void> {
    const { home, live, before, scrap } = this.#layout(name, leaseDir);
    await mkdir(home, { recursive: true });
    // A copy that is still here belongs to a lease whose end was never settled, so its changes do not count.
    for (const left of readdirSync(home).filter((entry) => entry.startsWith('before-'))) {
      await this.settle(name, left.slice('before-'.length), false);
    }
    await mkdir(live, { recursive: true });
    await removeTree(scrap);
    await cp(live, scrap, {
      recursive: true,
      preserveTimestamps: true,
      verbatimSymlinks: true,
      mode: constants.COPYFILE_FICLONE,
      filter: async (path) => {
        signal.throwIfAborted();
        const stats = await lstat(path);
        return !stats.isSocket() && !stats.isFIFO();
      },
    });
    await rename(scrap, before);
    await syncFolder(home);
  }

  /** Commits or restores. Repeatable, and harmless for a lease that never began. */
  async settle(name: string, leaseDir: string, commit: boolean): Promise<void> {
    const { home, live, before, scrap } = this.#layout(name, leaseDir);
    if (!existsSync(home)) return;
    if (existsSync(before)) {
      await removeTree(scrap);
      if (commit) await renameOver(before, scrap);
      else {
        if (existsSync(live)) await renameOver(live, scrap);
        await renameOver(before, live);
      }
      await syncFolder(home);
    }
    await removeTree(scrap);
  }

  /** The name is free before this first waits, so an episode that starts meanwhile gets a new workspace, not half of one. */
  async remove(name: string): Promise<void> {
    if (this.names().includes(name)) {
      mkdirSync(this.#removed, { recursive: true });
      renameSync(join(this.#dir, name), join(this.#removed, randomUUID()));
    }
    // With whatever an interrupted removal left.
    await removeTree(this.#removed);
  }

  #layout(name: string, leaseDir: string) {
    const home = join(this.#dir, name);
    return {
      home,
      live: this.pathOf(name),
      before: join(home, `before-${basename(leaseDir)}`),
      scrap: join(home, 'scrap'),
    };
  }
}
