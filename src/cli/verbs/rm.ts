import type { Verb } from '../context.js';

export const rm: Verb = () => undefined;
