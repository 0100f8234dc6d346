/** @typedef {{ name: string, type: string, countType?: string }} Property */
/** @typedef {{ name: string, count: number, properties: Property[] }} Element */
/** @typedef {{ vertices: number[][], colours: (number[] | undefined)[], faces: number[][] }} Mesh */

const MAX_HEADER_BYTES = 65_536;
const MAX_ROWS = 2_000_000;
const FORMATS = ['ascii', 'binary_little_endian', 'binary_big_endian'];

/** Each type's two names, its size, and its reader. */
const TYPES = /** @type {const} */ ([
  ['char', 'int8', 1, 'getInt8'],
  ['uchar', 'uint8', 1, 'getUint8'],
  ['short', 'int16', 2, 'getInt16'],
  ['ushort', 'uint16', 2, 'getUint16'],
  ['int', 'int32', 4, 'getInt32'],
  ['uint', 'uint32', 4, 'getUint32'],
  ['float', 'float32', 4, 'getFloat32'],
  ['double', 'float64', 8, 'getFloat64'],
]);
const typeByName = new Map(TYPES.flatMap((type) => [type[0], type[1]].map((name) => [String(name), type])));

/**
 * Reads an ASCII or binary PLY mesh. Other elements and properties are skipped.
 * @param {Buffer} bytes
 * @returns {Mesh}
 */
export function parsePly(bytes) {
  const { format, elements, body } = parseHeader(bytes);
  const next = format === 'ascii' ? textReader(body) : binaryReader(body, format === 'binary_little_endian');
  /** @type {Mesh} */
  const mesh = { vertices: [], colours: [], faces: [] };

  for (const { name, count, properties } of elements) {
    for (let row = 0; row < count; row++) {
      const read = (/** @type {string} */ type) => {
        const value = next(type);
        if (value === undefined) throw new Error(`it is truncated at ${name} ${row + 1} of ${count}`);
        return value;
      };
      /** @type {Record<string, number>} */
      const values = {};
      for (const property of properties) {
        if (!property.countType) {
          values[property.name] = read(property.type);
          continue;
        }
        const list = [];
        for (let left = read(property.countType); left > 0; left--) list.push(read(property.type));
        if (name === 'face' && /^vertex_ind(ex|ices)$/.test(property.name)) mesh.faces.push(list);
      }
      if (name !== 'vertex') continue;
      const position = [values.x, values.y, values.z];
      if (!position.every(Number.isFinite)) throw new Error(`vertex ${row + 1} has no finite x, y and z`);
      mesh.vertices.push(position);
      mesh.colours.push('red' in values ? [values.red, values.green, values.blue] : undefined);
    }
  }

  const stray = mesh.faces.flat().find((vertex) => !mesh.vertices[vertex]);
  if (stray !== undefined) throw new Error(`a face uses vertex ${stray}, but there are ${mesh.vertices.length}`);
  return mesh;
}

function parseHeader(/** @type {Buffer} */ bytes) {
  const head = bytes.toString('latin1', 0, MAX_HEADER_BYTES);
  if (!/^(\xef\xbb\xbf)?ply\s/.test(head)) throw new Error('it is not a PLY file, which begins with "ply"');
  const end = /^end_header[ \t]*\r?\n/m.exec(head);
  if (!end) throw new Error('it is truncated in its header');

  let format = '';
  /** @type {Element[]} */
  const elements = [];
  for (const line of head.slice(0, end.index).split(/\r?\n/)) {
    const [keyword, ...words] = line.trim().split(/\s+/);
    const invalid = () => new Error(`it is not a valid PLY file: its header has the line "${line}"`);
    if (keyword === 'format') format = words[0];
    if (keyword === 'element') {
      if (!/^\d+$/.test(words[1])) throw invalid();
      const count = Number(words[1]);
      if (count > MAX_ROWS) throw new Error(`it has ${count} ${words[0]} rows, and the limit is ${MAX_ROWS}`);
      elements.push({ name: words[0], count, properties: [] });
    }
    if (keyword === 'property') {
      const [countType, type, name] = words[0] === 'list' ? words.slice(1) : [undefined, ...words];
      const element = elements.at(-1);
      if (!element || !name || !type || !typeByName.has(type) || !typeByName.has(countType ?? type)) throw invalid();
      element.properties.push({ name, type, countType });
    }
  }
  if (!FORMATS.includes(format)) throw new Error(`it is not a valid PLY file: its format is "${format}"`);
  return { format, elements, body: bytes.subarray(end.index + end[0].length) };
}

/** @param {Buffer} body @returns {(type: string) => number | undefined} */
function textReader(body) {
  const words = body.toString('latin1').matchAll(/\S+/g);
  return () => {
    const word = words.next();
    return word.done ? undefined : Number(word.value[0]);
  };
}

/** @param {Buffer} body @param {boolean} littleEndian @returns {(type: string) => number | undefined} */
function binaryReader(body, littleEndian) {
  const view = new DataView(body.buffer, body.byteOffset, body.length);
  let offset = 0;
  return (type) => {
    const [, , size, get] = /** @type {(typeof TYPES)[number]} */ (typeByName.get(type));
    offset += size;
    return offset > body.length ? undefined : view[get](offset - size, littleEndian);
  };
}
