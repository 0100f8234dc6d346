import { randomBytes } from 'node:crypto';
import { appendFileSync, chmodSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { crc32, deflateRawSync, gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { describe, expect, test } from 'vitest';
import { digestOf, MIB, openHost, readTree, serveFiles, sha256 } from './support.js';

// Archives are built by hand, since packers refuse to write the bad ones.
function tar(members) {
  const blocks = members.flatMap(({ path, data = '', link, mode = 0o644, type }) => {
    const [block, size] = [Buffer.alloc(512), Buffer.byteLength(data)];
    type ??= link ? 'SymbolicLink' : path.endsWith('/') ? 'Directory' : 'File';
    new Header({ path, size, mode, type, linkpath: link }).encode(block);
    return [block, Buffer.from(data), Buffer.alloc(-size & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

function zip(members) {
  const words = (...values) => Buffer.from(new Uint32Array(values).buffer);
  const [locals, centrals] = [[], []];
  for (const { path, link, data = link ?? '', mode = 0o644, crc = crc32(data) } of members) {
    const [name, packed] = [Buffer.from(path), deflateRawSync(data)];
    const fields = Buffer.concat([
      Buffer.from([20, 0, 0, 0, 8, 0]),
      words(0, crc, packed.length, Buffer.byteLength(data), name.length),
    ]);
    const attributes = ((link ? 0o120000 : 0o100000) | mode) << 16;
    const offset = Buffer.concat(locals).length;
    centrals.push(words(0x02014b50), Buffer.from([20, 3]), fields, Buffer.alloc(6), words(attributes, offset), name);
    locals.push(words(0x04034b50), fields, name, packed);
  }
  const [body, directory] = [Buffer.concat(locals), Buffer.concat(centrals)];
  const end = words(0x06054b50, 0, members.length * 0x10001, directory.length, body.length);
  return Buffer.concat([body, directory, end, Buffer.alloc(2)]);
}

async function unpack(bytes, { name = 'archive', config = {} } = {}) {
  const [server, host] = [await serveFiles({ [name]: bytes }), await openHost({ config })];
  const input = { url: `${server.url}/${name}`, sha256: sha256(bytes), extract: true };
  return { host, server, input, ...(await host.get(input)) };
}

const refusal = (text) => ({ reason: 'input_invalid', message: expect.stringMatching(text) });
const PACKERS = { tar, 'tar.gz': (members) => gzipSync(tar(members)), zip };
const large = randomBytes(MIB + 1);

describe.for(Object.keys(PACKERS))('%s', (format) => {
  const pack = PACKERS[format];

  test('unpacks files, modes, empty folders and links', async () => {
    const members = [
      { path: './' },
      { path: './méshes/部屋 [1].ply', data: 'old' },
      { path: 'méshes/部屋 [1].ply', data: 'ply' },
      { path: 'large', data: large },
      { path: 'run.sh', data: 'echo', mode: 0o4755 },
      { path: 'nothing' },
      { path: 'empty/' },
      { path: 'lib/run', link: '../run.sh' },
    ];
    const bytes = pack(members);
    const { path, seen } = await unpack(bytes, { name: `world.${format}` });
    expect([basename(path), digestOf(join(path, 'large')), seen.sha256]).toEqual([
      'world',
      sha256(large),
      sha256(bytes),
    ]);
    expect({ ...readTree(path), large: '' }).toEqual({
      'méshes/部屋 [1].ply': 'ply',
      large: '',
      'run.sh': 'echo',
      nothing: '',
      empty: '/',
      'lib/run': '-> ../run.sh',
    });
    expect(statSync(join(path, 'run.sh')).mode & 0o7100).toBe(0o100);
  });

  test.for([
    [[{ path: '../evil', data: 'x' }], 'leaves the folder'],
    [[{ path: '/evil', data: 'x' }], 'leaves the folder'],
    [[{ path: 'a\\..\\..\\evil', data: 'x' }], 'leaves the folder'],
    [[{ path: 'a/l', link: '../..' }], 'points out'],
    [[{ path: 'l', link: '/elsewhere' }], 'points out'],
    [
      [
        { path: 'l', link: '.' },
        { path: 'l/m', link: '..' },
      ],
      'passes through the link',
    ],
    [
      [
        { path: 'a', data: 'x' },
        { path: 'a/b', data: 'x' },
      ],
      'inside the file',
    ],
  ])('refuses %j', async ([members, text]) => {
    await expect(unpack(pack(members))).rejects.toMatchObject(refusal(text));
  });

  test('refuses what passes extractLimit', async () => {
    const bytes = pack(['a', 'b'].map((path) => ({ path, data: Buffer.alloc(600) })));
    await expect(unpack(bytes, { config: { extractLimit: 1024 } })).rejects.toMatchObject(
      refusal('1 KiB.*extractLimit'),
    );
  });

  test.for([300, 700, MIB / 2])('refuses an archive cut at %i bytes', async (length) => {
    const bytes = pack([{ path: 'large', data: large }]).subarray(0, length);
    await expect(unpack(bytes)).rejects.toMatchObject(refusal('cannot be unpacked'));
  });
});

test.for([
  ['a web page', Buffer.from('<html>Sign in</html>'.repeat(99)), 'cannot be unpacked'],
  ['an empty file', Buffer.alloc(0), 'cannot be unpacked'],
  ['xz', Buffer.from('fd377a585a0000', 'hex'), 'compressed with xz'],
  ['a pipe', tar([{ path: 'p', type: 'FIFO' }]), 'FIFO'],
  ['a sparse file', tar([{ path: 's', type: 'SparseFile' }]), 'sparse'],
  ['a hard link to the outside', tar([{ path: 'h', type: 'Link', link: '../x' }]), 'leaves the folder'],
  ['a wrong CRC', zip([{ path: 'a', data: 'x', crc: 1 }]), 'CRC'],
  [
    'a tar cut inside its second header',
    tar([
      { path: 'a', data: 'x' },
      { path: 'b', data: 'y' },
    ]).subarray(0, 1100),
    'cut short',
  ],
])('refuses %s', async ([, bytes, text]) => {
  await expect(unpack(bytes)).rejects.toMatchObject(refusal(text));
});

test("a tar's hard link becomes a file", async () => {
  const { path } = await unpack(
    tar([
      { path: 'a', data: 'x' },
      { path: 'b', type: 'Link', link: './a' },
    ]),
  );
  expect(readTree(path)).toEqual({ a: 'x', b: 'x' });
});

test('an extraction is cached, even without its archive', async () => {
  const { host, server, input, release } = await unpack(tar([{ path: 'a', data: 'x' }]));
  await release();
  rmSync(host.cacheFiles().find((path) => path.includes(input.sha256)));
  const { path, seen } = await host.get(input);
  expect([readTree(path), seen.cached, server.requests.length]).toEqual([{ a: 'x' }, true, 1]);
});

test('a scene that spoils its unpacked folder does not spoil the next one', async () => {
  const { host, input, path: first, release } = await unpack(tar([{ path: 'large', data: large }]));
  chmodSync(join(first, 'large'), 0o644);
  appendFileSync(join(first, 'large'), 'more');
  writeFileSync(join(first, 'litter'), '');
  await release();
  const { path } = await host.get(input);
  expect([Object.keys(readTree(path)), digestOf(join(path, 'large'))]).toEqual([['large'], sha256(large)]);
});
