import Sqlite from 'libsql';

export type SqlValue = string | number | null;

/** The server's SQLite file. Each part of the store brings its own tables, through `migrate`. */
export class Database {
  readonly #sqlite: Sqlite.Database;
  readonly #statements = new Map<string, Sqlite.Statement>();
  #inTransaction = false;

  constructor(readonly file: string) {
    this.#sqlite = new Sqlite(file);
    this.#sqlite.exec(`
      PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA busy_timeout = 5000;
      CREATE TABLE IF NOT EXISTS formats (part TEXT PRIMARY KEY, version INTEGER NOT NULL)`);
  }

  /** Applies the steps that this file has not seen. Steps are only ever appended: their count is the format version. */
  migrate(part: string, steps: readonly string[]): void {
    const version = this.get<{ version: number }>('SELECT version FROM formats WHERE part = ?', part)?.version ?? 0;
    if (version > steps.length) {
      throw new Error(`${this.file} has ${part} in format ${version}, from a newer Showrunner. Upgrade this one.`);
    }
    if (version === steps.length) return;
    this.durably(() => {
      for (const step of steps.slice(version)) this.#sqlite.exec(step);
      this.run('INSERT OR REPLACE INTO formats VALUES (?, ?)', part, steps.length);
    });
  }

  /** Survives a crash of the process; see `durably` for a power cut. Returns the count of changed rows. */
  run(sql: string, ...values: SqlValue[]): number {
    return this.#prepare(sql).run(values).changes;
  }

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    const row = this.#prepare(sql).get(values) as (Row & { _metadata?: unknown }) | undefined;
    delete row?._metadata;
    return row;
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.#prepare(sql).all(values) as Row[];
  }

  /** One transaction, on disk when it returns. Inside another, it joins that one. */
  durably<T>(work: () => T): T {
    if (this.#inTransaction) return work();
    this.#sqlite.exec('PRAGMA synchronous = FULL');
    this.#inTransaction = true;
    try {
      this.#sqlite.exec('BEGIN IMMEDIATE');
      const result = work();
      this.#sqlite.exec('COMMIT');
      return result;
    } finally {
      // SQLite has already rolled back after some errors, such as a full disk.
      if (this.#sqlite.inTransaction) this.#sqlite.exec('ROLLBACK');
      this.#inTransaction = false;
      this.#sqlite.exec('PRAGMA synchronous = NORMAL');
    }
  }

  close(): void {
    this.#sqlite.close();
  }

  #prepare(sql: string): Sqlite.Statement {
    const statement = this.#statements.get(sql) ?? this.#sqlite.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}
