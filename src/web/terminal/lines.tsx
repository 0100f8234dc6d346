import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import { PLAIN, type Pen } from './pen.js';
import { Screen, type Line } from './screen.js';

/** Preact skips a node that it has seen before, so only the lines that changed are drawn again. */
const drawn = new WeakMap<Line, { revision: number; node: JSX.Element }>();

export function drawLines({ lines }: Screen): JSX.Element[] {
  return lines.map((line) => {
    const known = drawn.get(line);
    if (known?.revision === line.revision) return known.node;
    const node = <div key={line.number}>{drawRuns(line)}</div>;
    drawn.set(line, { revision: line.revision, node });
    return node;
  });
}

/** The end of a log. */
export function Excerpt({ text }: { text: string }): JSX.Element {
  const lines = useMemo(() => {
    const screen = new Screen();
    screen.write(text.trimEnd());
    return drawLines(screen).slice(-6);
  }, [text]);
  return <div class="terminal excerpt">{lines}</div>;
}

function drawRuns({ characters, pens }: Line): (JSX.Element | string)[] {
  const starts = [...pens.keys()].filter((at) => pens[at] !== pens[at - 1]);
  return starts.map((start, at) => {
    const [text, pen = PLAIN] = [characters.slice(start, starts[at + 1]).join(''), pens[start]];
    return pen === PLAIN ? text : <span style={styleOf(pen)}>{text}</span>;
  });
}

function styleOf({ colour, background, bold, dim, italic, underline, inverse }: Pen): JSX.CSSProperties {
  return {
    color: inverse ? (background ?? 'var(--terminal)') : colour,
    backgroundColor: inverse ? (colour ?? 'var(--ansi-7)') : background,
    fontWeight: bold ? 700 : undefined,
    opacity: dim ? 0.65 : undefined,
    fontStyle: italic ? 'italic' : undefined,
    textDecoration: underline ? 'underline' : undefined,
  };
}
