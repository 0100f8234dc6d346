import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { boundsOf, distanceToOutline, outlineOf } from './geometry.js';
import { parsePly } from './ply.js';

/** @typedef {{ vertices: number[][], outline: number[][], colour?: number[] }} Obstacle */
/** @typedef {{ obstacles: Obstacle[], low: number[], high: number[] }} World */
/** @typedef {{ start: number[], heading: number, goal: number[] }} Task */

const FLOOR_METRES = 0.01;
const MIN_SIDE_METRES = 6;
const CLEARANCE_METRES = 0.35;
const MIN_TRIP_METRES = 4;
const MAX_OBSTACLES = 1000;

/** Reads a mesh in metres, with z up and the floor at 0. @param {string} path @returns {World} */
export function readWorld(path) {
  try {
    const mesh = parsePly(readFileSync(path));
    if (mesh.faces.length === 0) throw new Error('it has no faces, and points or splats cannot be collided with');
    const obstacles = connectedParts(mesh)
      .map((part) => ({ vertices: part.map((vertex) => mesh.vertices[vertex]), colour: mesh.colours[part[0]] }))
      .filter(({ vertices }) => vertices.some(([, , z]) => z > FLOOR_METRES))
      .map(({ vertices, colour }) => ({ vertices: withVolume(vertices), colour }))
      .map((part) => ({ ...part, outline: outlineOf(part.vertices) }));
    if (obstacles.length > MAX_OBSTACLES) {
      throw new Error(`it has ${obstacles.length} separate parts, and the limit is ${MAX_OBSTACLES}`);
    }
    const { low, high } = boundsOf(mesh.vertices);
    const margins = [0, 1].map((axis) => Math.max(0, MIN_SIDE_METRES - (high[axis] - low[axis])) / 2);
    return {
      obstacles,
      low: margins.map((margin, axis) => low[axis] - margin),
      high: margins.map((margin, axis) => high[axis] + margin),
    };
  } catch (cause) {
    const problem = /** @type {Error} */ (cause).message;
    throw new Error(`Cannot read the world ${basename(path)}: ${problem}. Give a complete PLY mesh.`, { cause });
  }
}

/** A start and a goal that are far apart and clear of obstacles. @param {World} world @param {number} seed @returns {Task} */
export function chooseTask({ obstacles, low, high }, seed) {
  const random = randomNumbers(seed);
  const place = () => low.map((edge, axis) => edge + (high[axis] - edge) * random());
  const isClear = (/** @type {number[]} */ [x, y]) =>
    obstacles.every(({ outline }) => distanceToOutline(outline, x, y) > CLEARANCE_METRES);
  for (let tries = 0; tries < 10_000; tries++) {
    const [start, goal] = [place(), place()];
    const isFar = Math.hypot(goal[0] - start[0], goal[1] - start[1]) >= MIN_TRIP_METRES;
    if (isFar && isClear(start) && isClear(goal)) return { start, heading: 2 * Math.PI * random(), goal };
  }
  throw new Error(
    `Cannot place the robot: the world has no two free spots ${MIN_TRIP_METRES} m apart. ` +
      'Each connected part collides as its convex hull, so make every wall a part of its own.',
  );
}

/** MuJoCo collides a mesh as its convex hull, which for a whole room would be one solid block. */
function connectedParts(/** @type {import('./ply.js').Mesh} */ { vertices, faces }) {
  // Exporters repeat a vertex for each of its normals, so vertices at one place count as one.
  const firstAt = new Map(vertices.map((position, vertex) => [position.join(), vertex]));
  const welded = vertices.map((position, vertex) => firstAt.get(position.join()) ?? vertex);
  const parents = vertices.map((_, vertex) => vertex);
  const rootOf = (/** @type {number} */ vertex) => {
    while (parents[vertex] !== vertex) vertex = parents[vertex] = parents[parents[vertex]];
    return vertex;
  };
  for (const face of faces) for (const vertex of face) parents[rootOf(welded[vertex])] = rootOf(welded[face[0]]);

  /** @type {Map<number, number[]>} */
  const parts = new Map();
  for (const vertex of new Set(faces.flat().map((corner) => welded[corner]))) {
    const part = parts.get(rootOf(vertex)) ?? [];
    parts.set(rootOf(vertex), part);
    part.push(vertex);
  }
  return [...parts.values()];
}

/** A flat part, such as a wall made of one quad, has no hull until it is given some thickness. */
function withVolume(/** @type {number[][]} */ vertices) {
  const dot = (/** @type {number[]} */ a, /** @type {number[]} */ b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  let offsets = vertices.map((vertex) => vertex.map((value, axis) => value - vertices[0][axis]));
  for (let dimension = 0; dimension < 3; dimension++) {
    const longest = offsets.reduce((a, b) => (dot(a, a) >= dot(b, b) ? a : b));
    const square = dot(longest, longest);
    if (square < 1e-6) {
      return vertices.flatMap(([x, y, z]) => [
        [x, y, z],
        [x + 0.01, y, z],
        [x, y + 0.01, z],
        [x, y, z + 0.01],
      ]);
    }
    offsets = offsets.map((offset) =>
      offset.map((value, axis) => value - (longest[axis] * dot(offset, longest)) / square),
    );
  }
  return vertices;
}

function randomNumbers(/** @type {number} */ seed) {
  let count = 0;
  return () => createHash('sha256').update(`${seed}:${count++}`).digest().readUInt32BE() / 2 ** 32;
}
