import type { Verb } from '../context.js';

export const gc: Verb = () => undefined;
