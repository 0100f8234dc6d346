import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { messageOf } from '../../domain/errors.js';
import { refresh } from '../live.js';
import { toast } from './toast.js';

interface ActionProps {
  label: string;
  look?: 'danger' | 'quiet';
  /** Asks this first. */
  question?: string;
  /** A string that it gives is shown. */
  run: () => Promise<unknown>;
}

export function Action({ label, look, question, run }: ActionProps): JSX.Element {
  const [isBusy, setBusy] = useState(false);
  const dialog = useRef<HTMLDialogElement>(null);

  async function act(): Promise<void> {
    dialog.current?.close();
    if (isBusy) return;
    setBusy(true);
    try {
      const text = await run();
      toast.set(typeof text === 'string' ? { text, isError: false } : null);
    } catch (error) {
      toast.set({ text: messageOf(error), isError: true });
    }
    setBusy(false);
    refresh();
  }

  // Not `disabled`, which would take the keyboard's focus away.
  return (
    <>
      <button class={look} aria-disabled={isBusy} onClick={() => (question ? dialog.current?.showModal() : void act())}>
        {label}
      </button>
      {question && (
        <dialog ref={dialog} aria-label={label}>
          <p>{question}</p>
          <div class="actions">
            <button onClick={() => dialog.current?.close()}>Cancel</button>
            <button class="danger" onClick={() => void act()}>
              {label}
            </button>
          </div>
        </dialog>
      )}
    </>
  );
}
