// Both policies are reactive: they have no map and no memory, so an obstacle can trap them.

/**
 * Angles are radians to the left of straight ahead, and distances are metres from the robot's centre.
 * @typedef {{ goal: { distance: number, bearing: number }, angles: number[], ranges: number[] }} Observation
 */
/** @typedef {(observation: Observation) => import('./robot.js').Action} Policy */

const TOP_SPEED = 0.5;
const TOP_TURN = 2.5;

export const policies = new Map([
  ['careful', swerving({ withinMetres: 0.43, strength: 1.7 })],
  ['hasty', swerving({ withinMetres: 0.34, strength: 1.8 })],
]);

/**
 * Heads for the goal, and is pushed aside by whatever the rangefinders see nearby.
 * @param {{ withinMetres: number, strength: number }} caution
 * @returns {Policy}
 */
function swerving({ withinMetres, strength }) {
  return ({ goal, angles, ranges }) => {
    const pushes = angles.map((angle, ray) => -Math.sign(angle) * Math.max(0, withinMetres - ranges[ray]));
    const direction = goal.bearing + strength * pushes.reduce((sum, push) => sum + push);
    return {
      speed: TOP_SPEED * Math.max(0, Math.cos(direction)),
      turn: Math.max(-TOP_TURN, Math.min(TOP_TURN, 3 * direction)),
    };
  };
}
