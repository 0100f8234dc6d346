import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { OutputLog } from '../../../src/host/guardian/output-log.js';
import { Redactor } from '../../../src/host/guardian/redactor.js';
import { scratch } from '../../support/scratch.js';

function redact(secrets, chunks) {
  const redactor = new Redactor(secrets);
  return Buffer.concat([...chunks.map((chunk) => redactor.push(Buffer.from(chunk))), redactor.flush()]);
}

test('however the output is split, it is redacted alike and no secret remains', () => {
  const text = (minLength) => fc.string({ unit: fc.constantFrom('x', 'y', 'z'), minLength, maxLength: 5 });
  fc.assert(
    fc.property(fc.array(text(1), { maxLength: 3 }), fc.array(text(0)), (secrets, chunks) => {
      const output = redact(secrets, chunks).toString();
      expect(output).toBe(redact(secrets, [chunks.join('')]).toString());
      for (const secret of secrets) expect(output).not.toContain(secret);
    }),
    { seed: 20_261_225, numRuns: 500 },
  );
});

test('overlapping secrets are hidden whole, and other bytes pass unchanged and at once', () => {
  expect(redact(['abc', 'cdé', ''], ['1 ab', 'cdé 2 ab']).toString()).toBe('1 [redacted] 2 ab');
  const bytes = Buffer.from([0xff, 0xc3, 0, 10]);
  expect(new Redactor(['a long secret']).push(bytes)).toEqual(bytes);
});

test('a log keeps what was there, then the head, a marker and the tail', () => {
  const logFile = join(scratch(), 'scene.log');
  fc.assert(
    fc.property(fc.array(fc.string()), fc.nat(20), fc.nat(20), (chunks, headBytes, tailBytes) => {
      writeFileSync(logFile, 'old');
      const log = new OutputLog({ logFile, logLimit: { headBytes, tailBytes } }, expect.unreachable);
      for (const chunk of chunks) log.write(Buffer.from(chunk));
      log.flush();
      const [head, rest] = [chunks.join('').slice(0, headBytes), chunks.join('').slice(headBytes)];
      const tail = rest ? [rest.slice(Math.max(0, rest.length - tailBytes))] : [];
      expect(readFileSync(logFile, 'utf8').split(/\n\[showrunner: .*\n/)).toEqual([`old${head}`, ...tail]);
    }),
    { seed: 20_261_225 },
  );
});

test('what descendants write after a first flush stays within the limit', () => {
  const logFile = join(scratch(), 'scene.log');
  const log = new OutputLog({ logFile, logLimit: { headBytes: 2, tailBytes: 4 } }, expect.unreachable);
  for (const chunk of ['abcde', 'fghijk', 'lmn']) {
    log.write(Buffer.from(chunk));
    log.flush();
  }
  expect(readFileSync(logFile, 'utf8').split(/\n\[showrunner: .*\n/)).toEqual(['ab', 'cdeh']);
});
