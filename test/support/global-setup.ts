// Runs once, before any test file. Every test, and every process that it starts, inherits what is set here.
import { hideAccelerators } from '../../scripts/hide-accelerators.js';

export function setup() {
  return hideAccelerators(process.env);
}
