import { access, constants, stat } from 'node:fs/promises';
import { delimiter, isAbsolute, join } from 'node:path';

/** Where a bare program name leads on `env`'s PATH. Relative entries are skipped. */
export async function findProgram(name: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const windows = process.platform === 'win32';
  const path = windows ? Object.entries(env).find(([key]) => key.toUpperCase() === 'PATH')?.[1] : env.PATH;
  const endings = windows && !/\.(exe|bat|cmd)$/i.test(name) ? ['.exe', '.bat', '.cmd'] : [''];
  for (const folder of (path ?? '').split(delimiter).map((entry) => entry.replace(/^"(.*)"$/, '$1'))) {
    if (!isAbsolute(folder)) continue;
    for (const ending of endings) if (await isProgram(join(folder, name + ending))) return join(folder, name + ending);
  }
  return undefined;
}

export async function isProgram(file: string): Promise<boolean> {
  try {
    await access(file, constants.X_OK);
    return (await stat(file)).isFile();
  } catch {
    return false;
  }
}
