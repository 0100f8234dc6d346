import type { JSX } from 'preact';
import { Excerpt } from '../terminal/lines.js';

/** A message is one line of prose. Any further lines are the end of a log. */
export function Message({ reason, text }: { reason: string | null; text: string | null }): JSX.Element {
  const [first, ...log] = (text ?? '').split('\n');
  return (
    <>
      <p class="cause">
        {reason && <span class="tag">{reason}</span>} {first}
      </p>
      {log.length > 0 && <Excerpt text={log.join('\n')} />}
    </>
  );
}

/** For one row of a list: the prose, and the log's last line, which most often has the error. */
export function gistOf(text: string | null): string {
  const [first = '', ...log] = (text ?? '').trimEnd().split('\n');
  return [first, ...log.slice(-1)].join(' ');
}
