import { join } from 'node:path';
import { stringify } from 'yaml';
import { scratch } from './scratch.js';
import type { Stack } from './stack.js';

/** Saves a spec and its files in a folder, and runs it with the command line. Gives the record that it prints. */
export function runProject(stack: Stack, spec, files = {}, flags: string[] = []) {
  const workdir = Object.keys(files).length > 0 ? { workdir: '.' } : {};
  const dir = scratch({ ...files, 'episode.yaml': stringify({ ...workdir, ...spec }) });
  return stack.cliJson(['run', join(dir, 'episode.yaml'), ...flags]);
}
