#!/usr/bin/env node
// Chooses how to load program.ts. Reading its hundreds of modules one by one would take most of a client verb's time.
import { setFlagsFromString } from 'node:v8';

/** These load the server's or the host's modules, which must share their classes with the program's. */
const UNBUNDLED = ['serve', 'worker', 'doctor'];
const verb = process.argv[2] ?? '';

if (UNBUNDLED.includes(verb)) {
  // A worker shares its machine with simulators. By default, a busy minute would double its memory.
  if (verb === 'worker') setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=30');
  await import('./program.js');
} else {
  // Node would optimise the HTTP parser of `fetch` in the background, and wait for that before it exits.
  setFlagsFromString('--liftoff-only');
  await import(new URL('../bundle/program.js', import.meta.url).href);
}
