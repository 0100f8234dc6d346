import type { Verb } from '../context.js';

export const completion: Verb = () => undefined;
