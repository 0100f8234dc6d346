import { randomBytes } from 'node:crypto';
import type { Database } from './database.js';
import { hashOf } from './tokens.js';

export const SESSION_LIFE_MS = 30 * 86_400_000;
export const CODE_LIFE_MS = 15 * 60_000;

export interface Session {
  tokenId: string;
  /** Whether the browser's second secret came with the first. */
  hasKey: boolean;
}

const SCHEMA = [
  `CREATE TABLE sessions (
    hash TEXT PRIMARY KEY, keyHash TEXT NOT NULL, tokenId TEXT NOT NULL, host TEXT NOT NULL, expiresAt INTEGER NOT NULL);
  CREATE TABLE sign_in_codes (hash TEXT PRIMARY KEY, tokenId TEXT NOT NULL, expiresAt INTEGER NOT NULL)`,
];

/** Signed-in browsers, and the one-time codes that sign them in. Only hashes of their secrets are stored. */
export class Sessions {
  constructor(private readonly db: Database) {
    db.migrate('sessions', SCHEMA);
  }

  createCode(tokenId: string): { code: string; expiresAt: string } {
    for (const table of ['sessions', 'sign_in_codes']) {
      this.db.run(`DELETE FROM ${table} WHERE expiresAt <= ?`, Date.now());
    }
    const [code, expiresAt] = [newSecret(), Date.now() + CODE_LIFE_MS];
    this.db.run('INSERT INTO sign_in_codes VALUES (?, ?, ?)', hashOf(code), tokenId, expiresAt);
    return { code, expiresAt: new Date(expiresAt).toISOString() };
  }

  /** Uses the code up. The session holds only at `host`, the name and port that the browser dialled. */
  redeem(code: string, host: string): { secret: string; key: string; tokenId: string } | undefined {
    return this.db.durably(() => {
      const sql = 'SELECT tokenId FROM sign_in_codes WHERE hash = ? AND expiresAt > ?';
      const { tokenId } = this.db.get<{ tokenId: string }>(sql, hashOf(code), Date.now()) ?? {};
      if (!tokenId) return undefined;
      this.db.run('DELETE FROM sign_in_codes WHERE hash = ?', hashOf(code));
      const [secret, key] = [newSecret(), newSecret()];
      const row = [hashOf(secret), hashOf(key), tokenId, host, Date.now() + SESSION_LIFE_MS];
      this.db.run('INSERT INTO sessions VALUES (?, ?, ?, ?, ?)', ...row);
      return { secret, key, tokenId };
    });
  }

  find(secret: string, host: string, key = ''): Session | undefined {
    const sql = 'SELECT tokenId, keyHash FROM sessions WHERE hash = ? AND host = ? AND expiresAt > ?';
    const row = this.db.get<{ tokenId: string; keyHash: string }>(sql, hashOf(secret), host, Date.now());
    return row && { tokenId: row.tokenId, hasKey: row.keyHash === hashOf(key) };
  }

  end(secret: string): void {
    this.db.durably(() => this.db.run('DELETE FROM sessions WHERE hash = ?', hashOf(secret)));
  }
}

function newSecret(): string {
  return randomBytes(24).toString('base64url');
}
