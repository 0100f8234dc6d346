import { proxyActivities, rootCause } from '@temporalio/workflow';
import { WEBHOOK_QUEUE, WEBHOOK_TIMEOUT_MS, type WebhookActivities } from '../contract/webhook.js';

const { deliver } = proxyActivities<WebhookActivities>({
  taskQueue: WEBHOOK_QUEUE,
  startToCloseTimeout: WEBHOOK_TIMEOUT_MS + 5000,
  scheduleToCloseTimeout: '3 days',
  retry: { initialInterval: '1s', maximumInterval: '15m' },
});
const { abandon } = proxyActivities<WebhookActivities>({ taskQueue: WEBHOOK_QUEUE, startToCloseTimeout: '10s' });

/** Delivers one message. Its address, secret and body stay on the server: the history holds only this id. */
export async function webhook(id: string): Promise<void> {
  try {
    await deliver(id);
  } catch (error) {
    await abandon(id, rootCause(error) ?? 'unknown');
    throw error;
  }
}
