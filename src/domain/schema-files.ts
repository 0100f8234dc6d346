import { documentJsonSchema, hostConfigJsonSchema, specJsonSchema, type JsonSchema } from './json-schema.js';
import { serverConfigSchema } from './server-config.js';
import { sweepFields } from './sweep-spec.js';

/** By the file name under which each is served, shipped, and written by `init`. */
export const SCHEMA_FILES = {
  'episode.json': specJsonSchema,
  'sweep.json': () => documentJsonSchema(sweepFields, 'Showrunner sweep spec'),
  'host.json': hostConfigJsonSchema,
  'server.json': () => documentJsonSchema(serverConfigSchema, 'Showrunner server config'),
} satisfies Record<string, () => JsonSchema>;
