import { createHash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Database } from '../../src/store/database.js';
import { makeFolder, writeFiles } from '../support/scratch.js';

/** Stands for the home's own path in a recorded home's files. */
export const HOME_MARK = '{{home}}';
export const WORLD = 'a world';
export const WORLD_SHA256 = createHash('sha256').update(WORLD).digest('hex');

/** A home is recorded as text, so that it can be read in a diff: its files, and the SQL that makes its database. */
export function unpackHome({ files, sql }): string {
  const home = makeFolder();
  const bytes = Object.entries<string>(files).map(([path, text]) => [
    path,
    Buffer.from(text.replaceAll(HOME_MARK, home), 'latin1'),
  ]);
  writeFiles(home, Object.fromEntries(bytes));
  mkdirSync(join(home, 'server'), { recursive: true });
  const database = new Database(join(home, 'server', 'showrunner.db'));
  for (const { statement, values } of sql) database.run(statement, ...values);
  database.close();
  return home;
}
