import type { Verb } from '../context.js';

export const sweep: Verb = () => undefined;
