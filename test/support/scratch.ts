import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';

export const silentLog = pino({ level: 'silent' });

/** A folder that the caller removes, with `removeFolder`. */
export function makeFolder(files = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'showrunner-test-')));
  writeFiles(dir, files);
  return dir;
}

export function removeFolder(dir) {
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
}

/** A folder that is removed when the current test ends. */
export function scratch(files = {}) {
  const dir = makeFolder(files);
  onTestFinished(() => removeFolder(dir));
  return dir;
}

/** Writes `{ 'a/b.txt': content }`. A text that starts with `#!` is made executable. */
export function writeFiles(dir, files: Record<string, string | Uint8Array>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content, {
      mode: typeof content === 'string' && content.startsWith('#!') ? 0o755 : 0o644,
    });
  }
}
