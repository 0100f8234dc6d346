// Plane geometry. A point is [x, y], and an outline is a convex polygon that runs anticlockwise.

/** The convex hull of the points, seen from above. */
export function outlineOf(/** @type {number[][]} */ points) {
  const sorted = points.map(([x, y]) => [x, y]).sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  return [sorted, sorted.toReversed()].flatMap((side) => {
    /** @type {number[][]} */
    const chain = [];
    for (const [x, y] of side) {
      while (chain.length > 1 && leftOf(chain[chain.length - 2], chain[chain.length - 1], x, y) <= 0) chain.pop();
      chain.push([x, y]);
    }
    return chain.slice(0, -1);
  });
}

/** Negative inside. @type {(outline: number[][], x: number, y: number) => number} */
export function distanceToOutline(outline, x, y) {
  let nearest = Infinity;
  let inside = true;
  for (let at = 0; at < outline.length; at++) {
    const next = outline[(at + 1) % outline.length];
    nearest = Math.min(nearest, distanceToSegment(outline[at], next, x, y));
    inside &&= leftOf(outline[at], next, x, y) > 0;
  }
  return inside ? -nearest : nearest;
}

/** @type {(from: number[], to: number[], x: number, y: number) => number} */
export function distanceToSegment(from, to, x, y) {
  const dx = to[0] - from[0];
  const dy = to[1] - from[1];
  const along = Math.min(1, Math.max(0, ((x - from[0]) * dx + (y - from[1]) * dy) / (dx * dx + dy * dy) || 0));
  return Math.sqrt((x - from[0] - along * dx) ** 2 + (y - from[1] - along * dy) ** 2);
}

/** The lowest and the highest value on each axis. */
export function boundsOf(/** @type {number[][]} */ points) {
  const extreme = (/** @type {(a: number, b: number) => number} */ pick) =>
    points.reduce((best, point) => best.map((value, axis) => pick(value, point[axis])));
  return { low: extreme(Math.min), high: extreme(Math.max) };
}

/** @type {(from: number[], to: number[], x: number, y: number) => number} */
function leftOf(from, to, x, y) {
  return (to[0] - from[0]) * (y - from[1]) - (to[1] - from[1]) * (x - from[0]);
}
