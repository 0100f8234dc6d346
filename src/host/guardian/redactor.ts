const MASK = '[redacted]';

/** Hides secrets in a stream of bytes. It holds back only an end that may turn out to be the start of one. */
export class Redactor {
  private readonly secrets: string[];
  private held = '';
  /** How much of `held` lies inside a secret that has already been masked. */
  private masked = 0;

  constructor(secrets: string[]) {
    // Latin-1 maps bytes to characters one to one, so output that is not UTF-8 passes through unchanged.
    this.secrets = secrets.filter(Boolean).map((secret) => Buffer.from(secret).toString('latin1'));
  }

  push(chunk: Buffer): Buffer {
    if (this.secrets.length === 0) return chunk;
    const text = this.held + chunk.toString('latin1');
    return this.emit(text, Math.min(...this.secrets.map((secret) => unfinishedAt(text, secret))));
  }

  flush(): Buffer {
    return this.emit(this.held, this.held.length);
  }

  private emit(text: string, end: number): Buffer {
    const matches = this.secrets.flatMap((secret) => occurrences(text, secret, end)).sort((a, b) => a.from - b.from);
    let output = '';
    let position = this.masked;
    for (const { from, to } of matches) {
      if (from >= position) output += text.slice(position, from) + MASK;
      position = Math.max(position, to);
    }
    output += text.slice(position, end);
    this.held = text.slice(end);
    this.masked = Math.max(0, position - end);
    return Buffer.from(output, 'latin1');
  }
}

function occurrences(text: string, secret: string, before: number): { from: number; to: number }[] {
  const found = [];
  for (let from = text.indexOf(secret); from >= 0 && from < before; from = text.indexOf(secret, from + 1)) {
    found.push({ from, to: from + secret.length });
  }
  return found;
}

function unfinishedAt(text: string, secret: string): number {
  let from = Math.max(0, text.length - secret.length + 1);
  while (from < text.length && !secret.startsWith(text.slice(from))) from++;
  return from;
}
