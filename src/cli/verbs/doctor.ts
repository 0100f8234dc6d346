import type { Verb } from '../context.js';

export const doctor: Verb = () => undefined;
