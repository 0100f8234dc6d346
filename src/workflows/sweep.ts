import { ApplicationFailure, CancellationScope, CancelledFailure, condition } from '@temporalio/workflow';
import { continueAsNew, defineSignal, proxyActivities, setHandler, workflowInfo } from '@temporalio/workflow';
import type { SweepActivities, SweepEnd } from '../contract/activities.js';
import { SIGNAL } from '../contract/names.js';
import { listenForStop } from './stop.js';

const MAX_HISTORY_EVENTS = 400;
/** The server signals whenever there is something to do. This only makes up for a signal that was lost. */
const UNPROMPTED = '5 minutes';

const step = (summary: string): SweepActivities =>
  proxyActivities<SweepActivities>({
    summary,
    startToCloseTimeout: '15s',
    retry: { initialInterval: '200ms', maximumInterval: '5s' },
  });

/** Runs the sweep that has this workflow's id. Points and results stay in the store, so a new run needs no argument. */
export async function sweep(): Promise<SweepEnd> {
  const { workflowId: id } = workflowInfo();
  const stop = listenForStop();
  let hasNews = false;
  setHandler(defineSignal(SIGNAL.news), () => void (hasNews = true));

  // Cancellation is one more way to ask for a stop, so that no episode is left behind.
  const end = await CancellationScope.nonCancellable(async () => {
    for (;;) {
      const { request } = stop;
      hasNews = false;
      const what = request ? 'Stop the episodes' : 'Account for ended episodes, and start more';
      if (await step(what).advanceSweep(id, request ?? null)) return step('Record the end').recordSweep(id);
      await condition(() => hasNews || stop.request !== request, UNPROMPTED);
      // A stop outlives this run only once a step has put it in the store.
      if (workflowInfo().historyLength > MAX_HISTORY_EVENTS && stop.request === request) return undefined;
    }
  });
  if (!end) return continueAsNew<typeof sweep>();
  if (end.reason === 'cancelled' && stop.request?.reason === 'cancelled') throw new CancelledFailure(end.message);
  if (end.state === 'failed') throw ApplicationFailure.nonRetryable(end.message, end.reason);
  return end;
}
