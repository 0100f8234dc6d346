// Makes a fresh clone ready: installs the packages that are missing or outdated, then builds.
import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');

for (const dir of [root, join(root, 'examples', 'navigate')]) {
  const lock = join(dir, 'package-lock.json');
  const installed = join(dir, 'node_modules', '.package-lock.json');
  if (!existsSync(lock) || (existsSync(installed) && statSync(installed).mtimeMs >= statSync(lock).mtimeMs)) continue;
  // npm is a .cmd file on Windows, which only a shell can start.
  const args = 'ci --ignore-scripts --include=dev --no-audit --no-fund --no-update-notifier';
  const { status } = spawnSync(`npm ${args}`, { cwd: dir, shell: true, stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}
await import('./build.js');
