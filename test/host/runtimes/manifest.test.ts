import { expect, test } from 'vitest';
import { parseManifest } from '../../../src/host/runtimes/manifest.js';

const [A, B] = ['ab'.repeat(32), '01'.repeat(32)];
const FORMATS = {
  sha256sum: `# assets\n${A}  robots/jet bot.usd\n\n${B} *room.ply\n`,
  'escaped sha256sum': `\\${A}  robots\\\\jet bot.usd\n${B}  room.ply`,
  'BSD tags': `SHA256 (robots/jet bot.usd) = ${A}\nSHA256 (room.ply) = ${B}\n`,
  JSON: JSON.stringify({ 'robots\\jet bot.usd': A.toUpperCase(), 'room.ply': `sha256:${B}` }, null, 2),
  YAML: `robots/jet bot.usd: ${A}\nroom.ply: ${B}\n`,
  'Get-FileHash': `#TYPE FileHash\n"Algorithm","Hash","Path"\n"SHA256","${A.toUpperCase()}","robots\\jet bot.usd"\n"SHA256","${B}","room.ply"\n`,
  'CSV from a spreadsheet': `sep=;\nAssets;\n" Path "; Hash\nrobots\\jet bot.usd;${A}\n;\nroom.ply;${B}\n`,
};
const windows = (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;

test.each(Object.entries(FORMATS))('%s gives the same assets however it is saved', async (_name, text) => {
  for (const bytes of [Buffer.from(text), Buffer.from(windows(text)), Buffer.from(windows(text), 'utf16le')]) {
    expect(await parseManifest(bytes, 'assets')).toEqual([
      { path: 'robots/jet bot.usd', sha256: A },
      { path: 'room.ply', sha256: B },
    ]);
  }
});

test.each([
  ['# none\n', 'assets lists no files'],
  [`${A}  a\nnonsense\n`, 'assets:2: Expected a SHA-256 digest and a path'],
  [`${A.slice(32)}  md5.txt\n`, 'assets:1: Expected a SHA-256 digest of 64 digits'],
  [`Hash,Path\n${A},\n`, 'assets:2: Expected a path'],
  [`Hash,Path\n${A},a,b.usd\n`, 'assets:2: Expected 2 cells'],
  ['Algorithm,Path\nSHA256,a\n', 'assets:1: Expected the columns Hash and Path'],
  ['a.usd: 12\n', '64 hexadecimal digits'],
])('refuses %j', async (text, message) => {
  await expect(parseManifest(Buffer.from(text), 'assets')).rejects.toThrow(message);
});
