import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parsePly } from '../../examples/navigate/ply.js';
import { readWorld } from '../../examples/navigate/world.js';
import { scratch } from '../support/scratch.js';

const vertices = [
  [0, 0, 0],
  [1.5, 0, 0],
  [0, -2, 0.25],
];

function header(format, lineEnd = '\n', faces = 1) {
  const vertex = [
    'element vertex 3',
    'property float x',
    'property uchar extra',
    'property float y',
    'property double z',
  ];
  const face = [`element face ${faces}`, 'property list uchar ushort vertex_indices'];
  return ['ply', `format ${format} 1.0`, 'comment before end_header', ...vertex, ...face, 'end_header', ''].join(
    lineEnd,
  );
}

function binary(order, lineEnd) {
  const body = Buffer.alloc(3 * 17 + 7);
  for (const [at, [x, y, z]] of vertices.entries()) {
    body[`writeFloat${order}`](x, at * 17);
    body[`writeFloat${order}`](y, at * 17 + 5);
    body[`writeDouble${order}`](z, at * 17 + 9);
    body[`writeUInt16${order}`](at, 52 + 2 * at);
  }
  body[51] = 3;
  return Buffer.concat([Buffer.from(header(`binary_${order === 'LE' ? 'little' : 'big'}_endian`, lineEnd)), body]);
}

const rows = vertices.map(([x, y, z]) => `${x} 9 ${y} ${z}\n`).join('');
const files = {
  ascii: Buffer.from(`${header('ascii')}${rows}3 0 1 2`),
  'ascii saved on Windows': Buffer.from(`\uFEFF${header('ascii')}${rows}3 0 1 2`.replaceAll('\n', '\r\n')),
  'little-endian with a CRLF header': binary('LE', '\r\n'),
  'big-endian': binary('BE', '\n'),
};

test.for(Object.entries(files))('reads %s, and notices a cut at any byte', ([, bytes]) => {
  expect(parsePly(bytes)).toMatchObject({ vertices, faces: [[0, 1, 2]] });
  for (let length = 0; length < bytes.length; length++) {
    expect(() => parsePly(bytes.subarray(0, length))).toThrow(length < 8 ? /truncated|not a PLY/ : /truncated/);
  }
});

test.for([
  ['has no faces', header('ascii', '\n', 0) + rows],
  ['a face uses vertex 7, but there are 3', `${header('ascii')}${rows}3 0 1 7`],
  ['vertex 2 has no finite x', `${header('ascii')}${rows.replace('1.5', 'nan')}3 0 1 2`],
  ['the limit is 2000000', header('ascii', '\n', 4e9)],
  ['the line "property quad z"', header('ascii').replace('double', 'quad')],
])('refuses a world, saying: %s', ([problem, content]) => {
  expect(() => readWorld(join(scratch({ 'w.ply': content }), 'w.ply'))).toThrow(problem);
});
