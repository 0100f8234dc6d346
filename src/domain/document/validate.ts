import type { z } from 'zod';
import { check } from './explain.js';
import { DocumentError, fieldOf } from './issues.js';
import { byteLength, isTooDeep, MAX_DOCUMENT_BYTES, TOO_DEEP, tooLarge } from './limits.js';

export { DocumentError };

/** For a value that is already parsed, such as a request's body: a document's limits and messages, without lines. */
export function validateValue<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  label: string,
): z.output<Schema> {
  const refusal = (message: string): DocumentError => new DocumentError(label, [{ field: '', message: `${message}.` }]);
  if (value === undefined) throw refusal('Nothing was given');
  if (isTooDeep(value)) throw refusal(TOO_DEEP);
  if (byteLength(JSON.stringify(value)) > MAX_DOCUMENT_BYTES) throw refusal(tooLarge());
  return check(schema, value, (complaints) => {
    const issues = complaints.map(({ path, message }) => ({ field: fieldOf(path), message }));
    return new DocumentError(label, issues);
  });
}
