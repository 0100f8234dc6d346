import type { Verb } from '../context.js';

export const compare: Verb = () => undefined;
