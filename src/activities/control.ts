import type { InjectedSinks } from '@temporalio/worker';
import type { ControlActivities, LiveView } from '../contract/activities.js';
import type { Needs } from '../domain/needs.js';
import type { Episodes } from '../store/episodes.js';

export interface ControlServices {
  episodes: Episodes;
  accept: ControlActivities['accept'];
  whyWaiting: (needs: Needs) => Promise<string>;
}

export function controlActivities({ episodes, accept, whyWaiting }: ControlServices): ControlActivities {
  return {
    accept,
    async recall(id) {
      const episode = episodes.get(id);
      return { ended: Boolean(episode?.status.endedAt), grant: episode?.grant ?? null };
    },
    async record(id, status) {
      const needs = status.reason === 'timeout' && !status.host ? episodes.get(id)?.plan.needs : undefined;
      episodes.end(id, needs ? { ...status, message: `${status.message} ${await whyWaiting(needs)}` } : status);
    },
  };
}

export function liveSinks(episodes: Episodes): InjectedSinks<{ live: { [Name in keyof LiveView]: LiveView[Name] } }> {
  return {
    live: {
      opened: { callDuringReplay: true, fn: ({ workflowId }, spec, plan) => episodes.open(workflowId, spec, plan) },
      changed: {
        callDuringReplay: true,
        fn: ({ workflowId }, revision, status, grant) => episodes.update(workflowId, revision, status, grant),
      },
    },
  };
}
