import { crc32, deflateSync } from 'node:zlib';
import { boundsOf, distanceToOutline, distanceToSegment } from './geometry.js';

/** Red, green and blue from 0 to 255, and optionally opacity from 0 to 1. @typedef {number[]} Colour */

const LONG_SIDE_PIXELS = 560;

/** Draws smooth shapes, given in metres with y up, and saves them as a PNG. */
export class Canvas {
  /** @param {number[]} low @param {number[]} high */
  constructor(low, high) {
    this.left = low[0];
    this.top = high[1];
    this.pixelsPerMetre = LONG_SIDE_PIXELS / Math.max(high[0] - low[0], high[1] - low[1]);
    this.width = Math.round((high[0] - low[0]) * this.pixelsPerMetre);
    this.height = Math.round((high[1] - low[1]) * this.pixelsPerMetre);
    // Laid out as PNG wants it: each row is a zero, for no filter, and then its pixels.
    this.rowBytes = 1 + 3 * this.width;
    this.bytes = new Uint8ClampedArray(this.rowBytes * this.height);
  }

  /** @param {number[]} from @param {number[]} to @param {number} radius @param {Colour} colour */
  line(from, to, radius, colour) {
    this.#paint([from, to], radius, colour, (x, y) => distanceToSegment(from, to, x, y));
  }

  /** @param {number[]} centre @param {number} radius @param {Colour} colour */
  disc(centre, radius, colour) {
    this.line(centre, centre, radius, colour);
  }

  /** @param {number[][]} outline @param {number} grow @param {Colour} colour */
  polygon(outline, grow, colour) {
    this.#paint(outline, grow, colour, (x, y) => distanceToOutline(outline, x, y));
  }

  /** @param {Colour} colour */
  clear([red, green, blue]) {
    for (let at = 1; at < this.rowBytes; at += 3) this.bytes.set([red, green, blue], at);
    for (let row = 1; row < this.height; row++) this.bytes.copyWithin(row * this.rowBytes, 0, this.rowBytes);
  }

  toPng() {
    const header = Buffer.concat([uint32(this.width), uint32(this.height), Buffer.from([8, 2, 0, 0, 0])]);
    const chunks = Object.entries({ IHDR: header, IDAT: deflateSync(this.bytes), IEND: Buffer.alloc(0) });
    return Buffer.concat([
      Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'),
      ...chunks.flatMap(([type, content]) => {
        const body = Buffer.concat([Buffer.from(type), content]);
        return [uint32(content.length), body, uint32(crc32(body))];
      }),
    ]);
  }

  /**
   * Colours what is within `grow` of a shape.
   * @param {number[][]} corners @param {number} grow @param {Colour} colour
   * @param {(x: number, y: number) => number} distanceTo
   */
  #paint(corners, grow, colour, distanceTo) {
    const { bytes, left, top, pixelsPerMetre: scale } = this;
    const { low, high } = boundsOf(corners);
    const firstColumn = Math.max(0, Math.floor((low[0] - grow - left) * scale) - 1);
    const lastColumn = Math.min(this.width - 1, (high[0] + grow - left) * scale + 1);
    const lastRow = Math.min(this.height - 1, (top - low[1] + grow) * scale + 1);
    for (let row = Math.max(0, Math.floor((top - high[1] - grow) * scale) - 1); row <= lastRow; row++) {
      for (let column = firstColumn; column <= lastColumn; column++) {
        const outside = (distanceTo(left + (column + 0.5) / scale, top - (row + 0.5) / scale) - grow) * scale;
        if (outside >= 0.5) continue;
        const cover = Math.min(1, 0.5 - outside) * (colour[3] ?? 1);
        const at = row * this.rowBytes + 1 + 3 * column;
        for (let channel = 0; channel < 3; channel++)
          bytes[at + channel] += (colour[channel] - bytes[at + channel]) * cover;
      }
    }
  }
}

function uint32(/** @type {number} */ value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
