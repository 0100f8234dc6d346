import type { ComponentChildren, JSX } from 'preact';
import type { Live } from '../live.js';
import type { Tone } from './state.js';

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : undefined}>
      {children}
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Loading(): JSX.Element {
  return (
    <p class="empty loading" role="status">
      Loading…
    </p>
  );
}

/** Draws its data once there is any, and until then says why not. */
export function Loaded<T>({
  live,
  children,
}: {
  live: Live<T>;
  children: (data: T) => ComponentChildren;
}): JSX.Element {
  const { data, problem } = live;
  return (
    <>
      {problem && <Notice tone="bad">{problem.message}</Notice>}
      {data === undefined ? !problem && <Loading /> : children(data)}
    </>
  );
}
