import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Database } from '../../src/store/database.js';
import { Tokens } from '../../src/store/tokens.js';
import { scratch } from '../support/scratch.js';

function open(dir) {
  const db = new Database(join(dir, 'server.db'));
  onTestFinished(() => db.close());
  return new Tokens(db);
}

test('tokens and revocations survive a restart, and no secret is on disk', () => {
  const dir = scratch();
  const tokens = open(dir);
  const kept = tokens.create({ name: 'rig-1', role: 'host' });
  const gone = tokens.create({ name: 'intern', role: 'user' });
  const [keptAccess, goneAccess] = [kept, gone].map(({ token }) => tokens.authenticate(token));
  tokens.revoke(gone.id);
  expect([keptAccess.revoked.aborted, goneAccess.revoked.aborted]).toEqual([false, true]);

  const restarted = open(dir);
  expect(restarted.list()).toEqual(tokens.list());
  expect(restarted.authenticate(kept.token).caller).toEqual({ name: 'rig-1', role: 'host' });
  for (const bad of [gone.token, kept.id, '', undefined]) expect(restarted.authenticate(bad)).toBeUndefined();
  for (const file of readdirSync(dir)) expect(readFileSync(join(dir, file)).includes(kept.token)).toBe(false);
});

test("the owner's token is private, stays the same, and is replaced when its file is lost", async () => {
  const dir = scratch();
  const file = join(dir, 'token');
  await open(dir).ensureOwner(file);
  const first = readFileSync(file, 'utf8').trim();
  if (process.platform !== 'win32') expect(statSync(file).mode & 0o777).toBe(0o600);

  const tokens = open(dir);
  await tokens.ensureOwner(file);
  expect(tokens.authenticate(first).caller).toEqual({ name: userInfo().username, role: 'admin' });
  expect(() => tokens.revoke(userInfo().username)).toThrow(/server's own token/);

  rmSync(file);
  await tokens.ensureOwner(file);
  expect(tokens.authenticate(first)).toBeUndefined();
  expect(tokens.authenticate(readFileSync(file, 'utf8').trim()).caller.role).toBe('admin');
  expect(tokens.list()).toHaveLength(1);
});

test('a name belongs to one token at a time', () => {
  const tokens = open(scratch());
  tokens.create({ name: 'rig-1', role: 'host' });
  expect(() => tokens.create({ name: 'rig-1', role: 'user' })).toThrow(/exists/);
  tokens.revoke('rig-1');
  expect(() => tokens.revoke('rig-1')).toThrow(/no token "rig-1"/);
  expect(tokens.create({ name: 'rig-1', role: 'user' }).role).toBe('user');
});
