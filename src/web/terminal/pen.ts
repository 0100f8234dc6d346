/** How text is drawn. A colour is CSS made here from numbers, never text from the log. */
export interface Pen {
  colour?: string;
  background?: string;
  bold?: boolean;
  dim?: boolean;
  italic?: boolean;
  underline?: boolean;
  inverse?: boolean;
}

export const PLAIN: Pen = {};

const SWITCHES: Record<number, Pen> = {
  1: { bold: true },
  2: { dim: true },
  3: { italic: true },
  4: { underline: true },
  7: { inverse: true },
  22: { bold: false, dim: false },
  23: { italic: false },
  24: { underline: false },
  27: { inverse: false },
  39: { colour: undefined },
  49: { background: undefined },
};

/** Applies the parameters of a "select graphic rendition" sequence, such as `1;38;5;208`. */
export function changePen(pen: Pen, parameters: string): Pen {
  // The form with colons has an empty colour space before red, green and blue.
  const codes = parameters.replaceAll('::', ':').split(/[;:]/).map(Number);
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    const [tens, units] = [Math.floor(code / 10), code % 10];
    const part = tens === 3 || tens === 9 ? 'colour' : 'background';
    if (code === 0) pen = PLAIN;
    else if (code === 38 || code === 48) pen = { ...pen, [part]: takeColour(codes) };
    else if ([3, 4, 9, 10].includes(tens) && units < 8) pen = { ...pen, [part]: indexed(units + (tens > 4 ? 8 : 0)) };
    else pen = { ...pen, ...SWITCHES[code] };
  }
  return pen;
}

function takeColour(codes: number[]): string {
  return codes.shift() === 5 ? indexed(codes.shift() ?? 0) : rgb(codes.splice(0, 3));
}

/** The 256 colours: sixteen named ones, a cube of six levels, and greys. */
function indexed(index: number): string {
  if (index < 16) return `var(--ansi-${index})`;
  if (index >= 232) return rgb([0, 0, 0].fill(8 + 10 * (index - 232)));
  return rgb([36, 6, 1].map((step) => Math.floor((index - 16) / step) % 6).map((level) => level && 55 + 40 * level));
}

function rgb(levels: number[]): string {
  return `rgb(${levels.join(' ')})`;
}
