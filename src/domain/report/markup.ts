/** HTML or SVG that is safe to put in a page. Only `markup` makes it, so no text can skip escaping. */
class Markup {
  constructor(readonly source: string) {}
}
export type { Markup };

type Part = string | number | Markup | Part[];

/** A template tag that escapes every string that it is given. */
export function markup(template: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(template.reduce((source, literal, at) => source + render(parts[at - 1] ?? '') + literal));
}

function render(part: Part): string {
  if (part instanceof Markup) return part.source;
  if (Array.isArray(part)) return part.map(render).join('');
  if (typeof part === 'number') return String(Number(part.toFixed(1)));
  return part.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
