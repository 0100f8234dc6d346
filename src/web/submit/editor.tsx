import type { JSX, RefObject } from 'preact';
import type { Issue } from '../../domain/problem.js';

interface EditorProps {
  text: string;
  issues: Issue[];
  area: RefObject<HTMLTextAreaElement>;
  onChange: (text: string) => void;
}

/** A see-through text area over a copy of its lines, which gives it its size and carries the numbers and messages. */
export function Editor({ text, issues, area, onChange }: EditorProps): JSX.Element {
  return (
    <div class="editor">
      <div class="sheet">
        <ol aria-hidden="true">
          {text.split('\n').map((line, at) => {
            const messages = issues.filter((issue) => issue.line === at + 1).map(({ message }) => message);
            return (
              <li key={at} class={messages.length > 0 ? 'wrong' : undefined}>
                <span class="copy">{line}</span>
                {messages.length > 0 && <span class="message">{messages.join(' ').replaceAll('\n', ' ')}</span>}
              </li>
            );
          })}
        </ol>
        <textarea
          ref={area}
          aria-label="Spec"
          aria-invalid={issues.length > 0}
          value={text}
          wrap="off"
          spellcheck={false}
          autocapitalize="off"
          autocomplete="off"
          onInput={({ currentTarget }) => onChange(currentTarget.value)}
        />
      </div>
    </div>
  );
}

export function goTo(area: HTMLTextAreaElement, { line = 1, column = 1 }: Issue): void {
  const before = area.value.split('\n').slice(0, line - 1);
  const at = before.reduce((sum, { length }) => sum + length + 1, column - 1);
  area.setSelectionRange(at, at);
  area.focus();
}
