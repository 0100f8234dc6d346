import type { z } from 'zod';
import { MAX_FILE_BYTES, parseDocument } from '../domain/document/parse.js';
import { DocumentError, validateValue } from '../domain/document/validate.js';
import { Problem } from '../domain/problem.js';
import type { Http } from './http.js';

/** Lets a route take a spec as people write it, so that its errors have lines. */
export function acceptYaml(http: Http): void {
  const types = ['application/yaml', 'application/x-yaml', 'text/yaml'];
  http.addContentTypeParser(types, { parseAs: 'buffer', bodyLimit: MAX_FILE_BYTES }, (_request, body, done) =>
    done(null, body),
  );
}

export function parseSpecBody<Schema extends z.ZodType>(schema: Schema, body: unknown): z.output<Schema> {
  try {
    const isText = body instanceof Uint8Array || typeof body === 'string';
    return isText ? parseDocument(body, 'spec').validate(schema) : validateValue(schema, body, 'spec');
  } catch (error) {
    throw error instanceof DocumentError ? new Problem(400, 'spec_invalid', error.message, error.issues) : error;
  }
}
