import type { Verb } from '../context.js';

export const open: Verb = () => undefined;
