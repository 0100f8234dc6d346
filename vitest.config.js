import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** A fresh clone is ordered by file size, which would leave a short file of long tests to run last, alone. */
class SlowFirst extends BaseSequencer {
  async sort(files) {
    const isSlow = ({ moduleId }) => Number(/\/test\/(faults|e2e|web)\//.test(moduleId));
    return (await super.sort(files)).toSorted((a, b) => isSlow(b) - isSlow(a));
  }
}

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    // Limits for a hung test, far above what a busy two-core machine needs.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000, interval: 25 } },
    // Most tests wait on other processes, so more files than cores run at once.
    maxWorkers: 3,
    sequence: { sequencer: SlowFirst },
  },
});
