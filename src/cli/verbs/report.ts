import type { Verb } from '../context.js';

export const report: Verb = () => undefined;
