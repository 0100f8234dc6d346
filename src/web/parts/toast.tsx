import type { JSX } from 'preact';
import { useEffect } from 'preact/hooks';
import { Shared, useShared } from '../shared.js';

const SHOWN_MS = 8000;

export const toast = new Shared<{ text: string; isError: boolean } | null>(null);

/** What an action answered. An error stays until it is dismissed. */
export function Toast(): JSX.Element {
  const shown = useShared(toast);
  useEffect(() => {
    const timer = shown?.isError === false ? setTimeout(() => toast.set(null), SHOWN_MS) : undefined;
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div aria-live="polite">
      {shown && (
        <div class={`toast ${shown.isError ? 'bad' : 'busy'}`}>
          <p>{shown.text}</p>
          <button class="quiet" onClick={() => toast.set(null)}>
            Dismiss
          </button>
        </div>
      )}
    </div>
  );
}
