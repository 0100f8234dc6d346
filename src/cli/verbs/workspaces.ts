import type { Verb } from '../context.js';

export const workspaces: Verb = () => undefined;
