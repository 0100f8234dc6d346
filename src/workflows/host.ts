import { proxyActivities } from '@temporalio/workflow';
import { PRESENCE_TIMEOUT_MS, type HostActivities } from '../contract/activities.js';
import { stepQueue } from '../contract/names.js';
import { FOREVER } from './proxies.js';

/**
 * Holds a host's id for one worker. The host's report rides on the activity's heartbeat, and an outage is an activity
 * retry, so the history stays a handful of events long for the worker's whole life.
 */
export async function host(hostId: string, instance: string): Promise<void> {
  await proxyActivities<HostActivities>({
    taskQueue: stepQueue(hostId),
    summary: `Heartbeats of ${hostId}`,
    startToCloseTimeout: FOREVER,
    heartbeatTimeout: PRESENCE_TIMEOUT_MS,
    retry: { initialInterval: '100ms', backoffCoefficient: 1 },
  }).presence(instance);
}
