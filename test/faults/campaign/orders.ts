import { randomUUID } from 'node:crypto';
import type { Order } from './evidence.js';
import type { Lab } from './lab.js';

const CALL_LIMIT_MS = 5000;

/** Sends an order once, and notes it in `log`. One that was not acknowledged may have arrived all the same. */
export async function sendOrder(lab: Lab, log: Order[], verb: Order['verb'], episode: string, fraction = 0) {
  const order: Order = { verb, episode, at: Date.now() };
  log.push(order);
  const handle = lab.temporal.workflow.getHandle(episode);
  const send = {
    stop: () =>
      (episode.startsWith('sw-') ? lab.sweeps : lab.episodes).stop(episode, {
        signal: AbortSignal.timeout(CALL_LIMIT_MS),
      }),
    cancel: () => handle.cancel(),
    terminate: () => handle.terminate(),
    reset: () => reset(lab, episode, fraction),
  }[verb];
  await lab.temporal.withDeadline<unknown>(Date.now() + CALL_LIMIT_MS, send).then(
    () => (order.acknowledgedAt = Date.now()),
    () => undefined,
  );
  return order;
}

/** To the workflow task that lies `fraction` of the way through the history. */
async function reset({ temporal }: Lab, workflowId: string, fraction: number): Promise<void> {
  const { events } = await temporal.workflow.getHandle(workflowId).fetchHistory();
  const points = (events ?? []).filter((event) => event.workflowTaskCompletedEventAttributes);
  await temporal.workflowService.resetWorkflowExecution({
    namespace: temporal.options.namespace,
    workflowExecution: { workflowId },
    workflowTaskFinishEventId: points[Math.floor(fraction * points.length)].eventId,
    reason: 'Fault campaign',
    requestId: randomUUID(),
  });
}
