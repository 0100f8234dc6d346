import { CompleteAsyncError, Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { PRESENCE_TIMEOUT_MS, type HostActivities } from '../contract/activities.js';
import { obey } from '../host/commands.js';
import type { Host } from '../host/host.js';
import type { ServerLink } from '../host/server-link.js';
import { pause } from '../os/abort.js';
import { isGone, limited } from './lease.js';
import { heartbeating } from './steps.js';

/** How soon a change is reported. An unchanged report is repeated four times per timeout. */
const CHANGE_INTERVAL_MS = 250;

/** A host's heartbeat, and the operator's commands, whose effect is reported before they return. */
export class Presence {
  readonly #departed = new AbortController();
  #taskToken?: Uint8Array;
  #changed = true;
  #completed = false;
  #lastBeat = Promise.resolve();
  #arrive?: () => void;
  /** Resolves once the server has had a report. */
  readonly arrived = new Promise<void>((resolve) => (this.#arrive = resolve));
  /** `performance.now()` at the last heartbeat that Temporal acknowledged. */
  acknowledgedAt = performance.now();

  constructor(
    private readonly client: Client,
    private readonly host: Host,
    private readonly link: ServerLink,
  ) {
    host.options.events.on('change', () => (this.#changed = true));
  }

  readonly activities: HostActivities = {
    presence: async (instance) => {
      // The id has passed to another worker, whose task this is. Failing hands it back to the queue.
      if (instance !== this.host.options.instance)
        throw ApplicationFailure.retryable('This is an earlier worker of the host.');
      const { taskToken } = Context.current().info;
      const { signal } = this.#departed;
      this.#taskToken = taskToken;
      this.#changed = true;
      while (!signal.aborted && this.#taskToken === taskToken) {
        if (this.#changed || performance.now() - this.acknowledgedAt > PRESENCE_TIMEOUT_MS / 4) await this.#beat();
        await pause(CHANGE_INTERVAL_MS, signal);
      }
      if (!signal.aborted) throw ApplicationFailure.retryable('Temporal gave this heartbeat up.');
      if (this.#completed) throw new CompleteAsyncError();
    },
    obey: (command) =>
      heartbeating(async () => {
        const reply = await obey(this.host, this.link, command);
        await this.#beat();
        return reply;
      }),
  };

  /** Completes the host's workflow, which frees its id. */
  async depart(): Promise<void> {
    const taskToken = this.#taskToken;
    // The SDK would send this only some time during its shutdown, which is not waited for to the end.
    const complete = () => this.client.activity.complete(taskToken ?? new Uint8Array(), undefined);
    if (taskToken)
      this.#completed = await limited(this.client, complete).then(
        () => true,
        () => false,
      );
    this.#departed.abort();
  }

  /** One at a time: Temporal keeps the report that reaches it last, which might otherwise be the older one. */
  #beat(): Promise<void> {
    return (this.#lastBeat = this.#lastBeat.then(() => this.#send()));
  }

  async #send(): Promise<void> {
    const taskToken = this.#taskToken;
    if (!taskToken) return;
    this.#changed = false;
    try {
      await limited(this.client, () => this.client.activity.heartbeat(taskToken, this.host.report()));
      this.acknowledgedAt = performance.now();
      this.#arrive?.();
    } catch (error) {
      this.#changed = true;
      if (isGone(error) && this.#taskToken === taskToken) this.#taskToken = undefined;
    }
  }
}
