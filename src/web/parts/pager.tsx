import type { JSX } from 'preact';
import { useQuery, withQuery } from '../router.js';

export function Pager({ next }: { next: number | null }): JSX.Element {
  const isFirst = !useQuery().has('before');
  return (
    <nav class="pager" aria-label="Pages">
      {!isFirst && (
        <a class="button" href={withQuery({ before: null })}>
          Newest
        </a>
      )}
      {next !== null && (
        <a class="button" href={withQuery({ before: next })} onClick={() => scrollTo(0, 0)}>
          Older
        </a>
      )}
    </nav>
  );
}
