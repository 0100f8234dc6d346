import { EventEmitter } from 'node:events';
import { Context } from '@temporalio/activity';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Presence } from '../../src/activities/presence.js';

vi.mock('../../src/host/commands.js', () => ({ obey: (host) => Promise.resolve(void (host.state = 'draining')) }));

test("a slow heartbeat cannot overwrite the report of a command's effect", async () => {
  const context = {
    info: { taskToken: new Uint8Array(1) },
    cancellationSignal: new AbortController().signal,
    heartbeat() {},
  };
  vi.spyOn(Context, 'current').mockReturnValue(context);
  const host = { state: 'online', options: { instance: 'i', events: new EventEmitter() }, report: () => host.state };
  const stored = [];
  let deliverFirst;
  const heartbeat = async (_token, report) => {
    if (!deliverFirst) await new Promise((resolve) => (deliverFirst = resolve));
    stored.push(report);
  };
  const client = { withDeadline: (_at, call) => call(), activity: { heartbeat, complete: async () => {} } };
  const presence = new Presence(client, host, {});
  const living = presence.activities.presence('i').catch(() => {});
  onTestFinished(() => presence.depart().then(() => living));
  await expect.poll(() => deliverFirst).toBeDefined();

  const obeyed = presence.activities.obey({});
  await new Promise(setImmediate);
  deliverFirst();
  await obeyed;
  await expect.poll(() => stored.slice(0, 2)).toEqual(['online', 'draining']);
});
