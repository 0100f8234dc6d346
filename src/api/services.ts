import type { Client } from '@temporalio/client';
import type { FastifyReply } from 'fastify';
import type { Welcome } from '../domain/host-link.js';
import { Problem } from '../domain/problem.js';
import type { Logger } from '../os/log.js';
import type { Store } from '../store/store.js';
import { Fleet } from './fleet.js';
import { Intake } from './intake.js';
import { Reaper } from './reaper.js';
import { Records } from './records.js';

export interface ApiSettings {
  client: Client;
  store: Store;
  log: Logger;
  /** `searchable` is false on a namespace that lacks our search attributes. */
  temporal: { ui: string | null; namespace: string; searchable: boolean };
  welcome: Welcome;
  /** Where other machines reach this server, and how they recognise it. */
  publicUrl: string;
  fingerprint?: string;
  /** Aborts when the server shuts down. */
  closed: AbortSignal;
}

/** What the routes and the control worker work with. */
export type ApiServices = ReturnType<typeof createServices>;

export function createServices(settings: ApiSettings) {
  const { client, store, log, temporal } = settings;
  const fleet = new Fleet(client, store.hosts);
  return {
    ...settings,
    fleet,
    intake: new Intake(client, store, temporal.searchable),
    records: new Records(store, fleet, temporal),
    reaper: new Reaper(client, store.episodes, log),
  };
}

/** Aborts when the caller hangs up. */
export function hangUpOf(reply: FastifyReply): AbortSignal {
  const controller = new AbortController();
  reply.raw.once(
    'close',
    () => reply.raw.writableEnded || controller.abort(new Problem(499, 'hung_up', 'The caller hung up.')),
  );
  return controller.signal;
}
