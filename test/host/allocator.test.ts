import fc from 'fast-check';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Allocator } from '../../src/host/allocator.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const CPU_EPISODES = 2;
const needs = (own) => ({ devices: 1, runtimes: [], paths: [], secrets: [], ports: [], ownCode: true, ...own });

/** Like the inventory, its shelf announces every change at once, which calls back into the allocator. */
function hostWith(count: number) {
  const holders = Array<string | undefined>(count).fill(undefined);
  const running = new Map();
  const shelf = {
    status: () => holders.map((holder) => ({ state: holder ? ('leased' as const) : ('free' as const) })),
    free: () => [...holders.keys()].filter((index) => !holders[index]),
    take(indices: number[], episode: string) {
      for (const index of indices) holders[index] = episode;
      allocator.serve();
    },
  };
  const allocator: Allocator = new Allocator(shelf, { cpuEpisodes: CPU_EPISODES, runtimes: {} }, () => undefined);
  return {
    allocator,
    holders,
    running,
    async ask(episode: string, wanted, declines = 0, signal = new AbortController().signal) {
      const claim = await allocator.acquire(wanted, episode, declines, signal);
      if (claim) running.set(episode, { claim, wanted });
      return claim;
    },
    end(episode: string) {
      const { claim } = running.get(episode);
      running.delete(episode);
      for (const index of claim.devices) holders[index] = undefined;
      claim.release();
      allocator.serve();
    },
  };
}

const anyNeeds = fc.record({
  devices: fc.constantFrom(0, 1, 1, 2, 3, 'all'),
  ports: fc.subarray([8000, 8001], { maxLength: 1 }),
  workspace: fc.constantFrom(undefined, undefined, 'a', 'b'),
});
const anyStep = fc.oneof(
  { weight: 3, arbitrary: fc.record({ ask: anyNeeds, declines: fc.nat(5) }) },
  { weight: 2, arbitrary: fc.record({ end: fc.nat() }) },
  { weight: 1, arbitrary: fc.record({ abort: fc.nat() }) },
  { weight: 1, arbitrary: fc.record({ waitMs: fc.nat(3000) }) },
);

test('no device, port or workspace is granted twice, and no device is lost', async () => {
  const steps = fc.array(anyStep, { maxLength: 60, size: 'max' });
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 5 }), steps, async (count, script) => {
    const host = hostWith(count);
    const askers: AbortController[] = [];
    for (const step of script) {
      if ('ask' in step) {
        askers.push(new AbortController());
        void host.ask(`ep-${askers.length}`, needs(step.ask), step.declines, askers.at(-1)?.signal);
      }
      if ('end' in step && host.running.size > 0) host.end([...host.running.keys()][step.end % host.running.size]);
      if ('abort' in step) askers[step.abort % askers.length]?.abort();
      if ('waitMs' in step) vi.advanceTimersByTime(step.waitMs);
      await Promise.resolve();

      const all = [...host.running.values()];
      const granted = all.flatMap(({ claim, wanted }) =>
        [...claim.devices, ...wanted.ports, wanted.workspace ?? []].flat(),
      );
      expect(new Set(granted).size).toBe(granted.length);
      expect(all.flatMap(({ claim }) => claim.devices)).toHaveLength(host.holders.filter(Boolean).length);
      expect(all.filter(({ wanted }) => wanted.devices === 0).length).toBeLessThanOrEqual(CPU_EPISODES);
      for (const { claim, wanted } of all)
        expect(claim.devices).toHaveLength(wanted.devices === 'all' ? count : wanted.devices);
    }
    host.allocator.dismiss();
  });
  await fc.assert(property, { seed: 20_261_225, numRuns: 200 });
});

test('an endless stream of small episodes does not starve a big one', async () => {
  const lengths = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 2, maxLength: 5 });
  const property = fc.asyncProperty(lengths, fc.integer({ min: 0, max: 1 }), async (seconds, returnSeconds) => {
    const host = hostWith(seconds.length);
    const [small, big] = [needs({}), needs({ devices: 'all' })];
    let [started, declines, backAt, clock] = [0, 0, 0, 0];
    const startSmall = async () => {
      while (host.allocator.wants(small)) {
        const episode = `small-${started}`;
        setTimeout(() => host.end(episode), 1000 * seconds[started++ % seconds.length]);
        await host.ask(episode, small);
      }
    };
    await startSmall();
    for (; clock <= Math.max(...seconds) + 2 && !host.running.has('big'); clock++) {
      if (clock >= backAt && host.allocator.wants(big)) {
        backAt = Infinity;
        // A declined lease takes a moment to come round the queue, in which only small episodes are on offer.
        void host.ask('big', big, declines++).then((claim) => claim ?? (backAt = clock + returnSeconds));
      }
      await startSmall();
      vi.advanceTimersByTime(1000);
      await Promise.resolve().then().then();
    }
    vi.clearAllTimers();
    expect([host.running.has('big'), started]).toEqual([true, seconds.length]);
  });
  await fc.assert(property, { seed: 20_261_225, numRuns: 100 });
});
