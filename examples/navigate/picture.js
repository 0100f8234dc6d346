import { Canvas } from './canvas.js';
import { RADIUS_METRES, RAY_ANGLES } from './robot.js';
import { GOAL_RADIUS_METRES } from './rollout.js';

const FLOOR = [248, 250, 252];
const GRID = [226, 232, 240];
const INK = [30, 41, 59];
const GREY = [100, 116, 139];
const BLUE = [37, 99, 235];
const GREEN = [22, 163, 74];
const AMBER = [245, 158, 11];
const RED = [220, 38, 38];
const MARGIN_METRES = 0.15;

/**
 * Draws the world once, and returns a function that makes a PNG of one rollout in it, seen from above.
 * @param {import('./world.js').World} world
 * @returns {(rollout: import('./rollout.js').Rollout) => Buffer}
 */
export function photographer({ obstacles, low, high }) {
  const canvas = new Canvas(
    low.map((edge) => edge - MARGIN_METRES),
    high.map((edge) => edge + MARGIN_METRES),
  );
  const pixel = 1 / canvas.pixelsPerMetre;
  const gridMetres = 10 ** Math.ceil(Math.log10(20 * pixel));
  canvas.clear(FLOOR);
  for (let x = Math.ceil(low[0]); x <= high[0]; x += gridMetres)
    canvas.line([x, low[1]], [x, high[1]], pixel / 2, GRID);
  for (let y = Math.ceil(low[1]); y <= high[1]; y += gridMetres)
    canvas.line([low[0], y], [high[0], y], pixel / 2, GRID);
  for (const { outline } of obstacles) {
    canvas.polygon(
      outline.map(([x, y]) => [x + 3 * pixel, y - 3 * pixel]),
      pixel,
      [...INK, 0.12],
    );
  }
  for (const { outline, colour = GREY } of obstacles) {
    canvas.polygon(
      outline,
      0,
      colour.map((channel) => channel * 0.7),
    );
    canvas.polygon(outline, -1.5 * pixel, colour);
  }
  const background = canvas.bytes.slice();

  return ({ task, path, collisions, success }) => {
    canvas.bytes.set(background);
    canvas.disc(task.goal, GOAL_RADIUS_METRES + 6 * pixel, [...GREEN, 0.2]);
    canvas.disc(task.goal, 7 * pixel, GREEN);

    const end = path[path.length - 1];
    const ahead = (/** @type {number} */ angle, /** @type {number} */ distance) => [
      end.x + distance * Math.cos(end.heading + angle),
      end.y + distance * Math.sin(end.heading + angle),
    ];
    for (const [ray, angle] of RAY_ANGLES.entries()) {
      canvas.line([end.x, end.y], ahead(angle, end.ranges[ray]), pixel / 2, [...AMBER, 0.55]);
    }

    const verdict = success ? GREEN : RED;
    for (let step = 1; step < path.length; step++) {
      const colour = BLUE.map((channel, at) => channel + ((verdict[at] - channel) * step) / path.length);
      canvas.line([path[step - 1].x, path[step - 1].y], [path[step].x, path[step].y], 2 * pixel, colour);
    }
    canvas.disc(task.start, 7 * pixel, BLUE);
    canvas.disc(task.start, 3.5 * pixel, FLOOR);
    for (const { x, y } of collisions) {
      const arm = 5 * pixel;
      for (const slope of [arm, -arm]) canvas.line([x - arm, y - slope], [x + arm, y + slope], 1.3 * pixel, RED);
    }

    canvas.disc([end.x, end.y], RADIUS_METRES, INK);
    canvas.disc([end.x, end.y], RADIUS_METRES * 0.8, verdict);
    canvas.line([end.x, end.y], ahead(0, RADIUS_METRES * 0.7), RADIUS_METRES * 0.15, FLOOR);
    return canvas.toPng();
  };
}
