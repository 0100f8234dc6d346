import { expect, test } from 'vitest';
import { redact } from '../../../src/host/episode/result-file.js';

test('a secret leaves no key or value of the user’s, and spoils none of ours', () => {
  const metrics = { e: 1, outcome: 'e', list: [{ reason: 'e' }] };
  expect(redact({ reason: 'completed', result: { outcome: 'succeeded', message: 'e', metrics } }, ['e'])).toEqual({
    reason: 'completed',
    result: {
      outcome: 'succeeded',
      message: '[redacted]',
      metrics: { '[redacted]': 1, 'outcom[redacted]': '[redacted]', list: [{ 'r[redacted]ason': '[redacted]' }] },
    },
  });
});
