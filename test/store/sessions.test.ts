import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Database } from '../../src/store/database.js';
import { CODE_LIFE_MS, SESSION_LIFE_MS, Sessions } from '../../src/store/sessions.js';
import { scratch } from '../support/scratch.js';

test('codes and sessions expire, and their secrets are not stored', () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const db = new Database(join(scratch(), 'store.db'));
  onTestFinished(() => {
    vi.useRealTimers();
    db.close();
  });
  const sessions = new Sessions(db);
  const [early, late] = [sessions.createCode('t1'), sessions.createCode('t1')];

  vi.advanceTimersByTime(CODE_LIFE_MS - 1);
  const { secret, key } = sessions.redeem(early.code, 'lab:7700');
  const stored = JSON.stringify([db.all('SELECT * FROM sessions'), db.all('SELECT * FROM sign_in_codes')]);
  for (const text of [secret, key, late.code]) expect(stored).not.toContain(text);
  vi.advanceTimersByTime(1);
  expect(sessions.redeem(late.code, 'lab:7700')).toBeUndefined();

  vi.advanceTimersByTime(SESSION_LIFE_MS - 2);
  expect(sessions.find(secret, 'lab:7700', key)).toEqual({ tokenId: 't1', hasKey: true });
  expect(sessions.find(secret, 'lab:7700', secret)).toEqual({ tokenId: 't1', hasKey: false });
  vi.advanceTimersByTime(1);
  expect(sessions.find(secret, 'lab:7700', key)).toBeUndefined();
});
