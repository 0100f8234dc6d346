export const WEBHOOK_WORKFLOW = 'webhook';
export const WEBHOOK_QUEUE = 'showrunner/webhooks';
/** How long a receiver has to answer. */
export const WEBHOOK_TIMEOUT_MS = 15_000;

export interface WebhookActivities {
  /** Does nothing for a message that has been delivered. */
  deliver(this: void, id: string): Promise<void>;
  abandon(this: void, id: string, why: string): Promise<void>;
}
