import type { Needs } from '../domain/needs.js';
import type { DeviceStatus } from '../domain/host-status.js';

/** The part of the inventory that hands out devices. */
export interface DeviceShelf {
  status(): Pick<DeviceStatus, 'state'>[];
  free(): number[];
  take(indices: number[], episode: string): void;
}

export interface Claim {
  devices: number[];
  /** Frees its ports, workspace and place. The devices go back to the inventory, or into quarantine, separately. */
  release(): void;
}

interface Waiter {
  needs: Needs;
  episode: string;
  settle: (claim?: Claim) => void;
}

/** A host with no device at all to spare hands a lease back almost at once: another host may be idle. */
const BRIEF_PATIENCE_MS = 250;
const MAX_PATIENCE_MS = 60_000;

/** Decides who gets a host's devices, fixed ports and workspaces. Everything here is synchronous, so nothing races. */
export class Allocator {
  readonly #exclusive = new Set<string>();
  readonly #waiters: Waiter[] = [];
  #withoutDevices = 0;

  constructor(
    private readonly shelf: DeviceShelf,
    private readonly maxWithoutDevices: number,
  ) {}

  /**
   * Whether to ask for an episode with these needs. One free device is enough: a bigger episode then waits here and
   * gathers the rest, or a stream of small ones would starve it.
   */
  wants(needs: Needs): boolean {
    if (exclusivesOf(needs).some((name) => this.#exclusive.has(name))) return false;
    if (needs.devices === 0) return this.#withoutDevices < this.maxWithoutDevices;
    if (this.#waiters.length > 0 || this.shelf.free().length === 0) return false;
    const usable = this.shelf.status().filter(({ state }) => state === 'free' || state === 'leased');
    return usable.length >= this.#count(needs);
  }

  isInUse(workspace: string): boolean {
    return this.#exclusive.has(`workspace ${workspace}`);
  }

  /** Claims at once if it can. Otherwise it waits, longer each time that the lease comes back, and may give nothing. */
  acquire(needs: Needs, episode: string, declines: number, signal: AbortSignal): Promise<Claim | undefined> {
    const claim = this.#waiters.length === 0 || needs.devices === 0 ? this.#tryClaim(needs, episode) : undefined;
    if (claim || needs.devices === 0 || signal.aborted) return Promise.resolve(claim);
    const patienceMs = this.wants(needs)
      ? Math.min(MAX_PATIENCE_MS, BRIEF_PATIENCE_MS * 2 ** declines)
      : BRIEF_PATIENCE_MS;
    return new Promise((resolve) => {
      const giveUp = (): void => {
        waiter.settle();
        this.serve();
      };
      const timer = setTimeout(giveUp, patienceMs);
      const waiter: Waiter = {
        needs,
        episode,
        settle: (granted) => {
          clearTimeout(timer);
          signal.removeEventListener('abort', giveUp);
          this.#waiters.splice(this.#waiters.indexOf(waiter), 1);
          resolve(granted);
        },
      };
      signal.addEventListener('abort', giveUp);
      this.#waiters.push(waiter);
    });
  }

  /** Serves those who wait, in order. Call whenever something may have come free. */
  serve(): void {
    for (let waiter = this.#waiters[0]; waiter; waiter = this.#waiters[0]) {
      const claim = this.#tryClaim(waiter.needs, waiter.episode);
      if (!claim) return;
      waiter.settle(claim);
    }
  }

  #count({ devices }: Needs): number {
    return devices === 'all' ? this.shelf.status().length : devices;
  }

  #tryClaim(needs: Needs, episode: string): Claim | undefined {
    const count = this.#count(needs);
    const devices = this.shelf.free().slice(0, count);
    const names = exclusivesOf(needs);
    if (devices.length < count || names.some((name) => this.#exclusive.has(name))) return undefined;
    if (count === 0 && this.#withoutDevices >= this.maxWithoutDevices) return undefined;
    if (count === 0) this.#withoutDevices++;
    for (const name of names) this.#exclusive.add(name);
    this.shelf.take(devices, episode);
    const release = (): void => {
      if (count === 0) this.#withoutDevices--;
      for (const name of names) this.#exclusive.delete(name);
    };
    return { devices, release };
  }
}

function exclusivesOf({ ports, workspace }: Needs): string[] {
  return [...ports.map((port) => `port ${port}`), ...(workspace ? [`workspace ${workspace}`] : [])];
}
