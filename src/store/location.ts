import { UsageError } from '../domain/errors.js';
import type { Database } from './database.js';
import type { Objects } from './objects.js';

interface Place {
  /** As the server was given it. Null is the default, which moves with the home. */
  location: string | null;
  objects: Objects;
  /** Whether the records name any stored file. */
  isInUse: () => boolean;
}

/**
 * Remembers where the records' files lie, and refuses an empty place in its stead. A forgotten `--store` would
 * otherwise hide every log and output, and put the new ones elsewhere.
 */
export async function keepLocation(database: Database, { location, objects, isInUse }: Place): Promise<void> {
  database.migrate('location', ['CREATE TABLE location (id INTEGER PRIMARY KEY CHECK (id = 1), location TEXT)']);
  const last = database.get<{ location: string | null }>('SELECT location FROM location');
  if (last?.location === location) return;
  if (last && isInUse() && (await isEmpty(objects))) {
    const nameOf = (place: string | null): string => place ?? 'server/objects in its home';
    throw new UsageError(
      `Cannot use the store at ${nameOf(location)}: it is empty, and this server's files are at ${nameOf(last.location)}.\n` +
        `${last.location === null ? 'Leave "store" out' : 'Give that as --store, or as "store" in server.yaml'}. To move the store, copy its files first.`,
    );
  }
  database.durably(() => database.run('INSERT OR REPLACE INTO location VALUES (1, ?)', location));
}

async function isEmpty(objects: Objects): Promise<boolean> {
  for (const prefix of ['blobs/', 'logs/']) for await (const _object of objects.list(prefix)) return false;
  return true;
}
