import { RAY_ANGLES } from './robot.js';

/** @typedef {import('./robot.js').Reading} Reading */
/** @typedef {Awaited<ReturnType<typeof rollOut>>} Rollout */

export const GOAL_RADIUS_METRES = 0.2;

/**
 * Lets the policy drive until the robot is at its goal or out of steps.
 * @param {object} setup
 * @param {import('./robot.js').Robot} setup.robot
 * @param {import('./policy-client.js').RemotePolicy} setup.policy
 * @param {import('./world.js').Task} setup.task
 * @param {number} setup.maxSteps
 * @param {(step: number, metrics: { distance: number, collisions: number }) => void} [setup.onStep]
 */
export async function rollOut({ robot, policy, task, maxSteps, onStep }) {
  let reading = robot.reset(task);
  let goal = goalFrom(reading, task.goal);
  const path = [reading];
  /** @type {Reading[]} */
  const collisions = [];
  let lastTouch = -Infinity;

  for (let step = 1; step <= maxSteps && goal.distance > GOAL_RADIUS_METRES; step++) {
    reading = robot.drive(await policy({ goal, angles: RAY_ANGLES, ranges: reading.ranges }));
    goal = goalFrom(reading, task.goal);
    path.push(reading);
    // Scraping along a wall makes and breaks contact many times, and is one collision.
    if (reading.touching && step - lastTouch > 10) collisions.push(reading);
    if (reading.touching) lastTouch = step;
    onStep?.(step, { distance: goal.distance, collisions: collisions.length });
  }
  return { task, path, collisions, success: goal.distance <= GOAL_RADIUS_METRES, distance: goal.distance };
}

/** @param {Reading} reading @param {number[]} goal */
function goalFrom({ x, y, heading }, [goalX, goalY]) {
  const turn = Math.atan2(goalY - y, goalX - x) - heading;
  return { distance: Math.hypot(goalX - x, goalY - y), bearing: Math.atan2(Math.sin(turn), Math.cos(turn)) };
}
