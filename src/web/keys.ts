/** `/` goes to the search box; `j` and `k` walk the rows of a list. */
export function listenForKeys(): void {
  addEventListener('keydown', (event) => {
    const isTyping = event.target instanceof Element && event.target.matches('input, textarea, select');
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    const target = targetOf(event.key);
    if (!target) return;
    event.preventDefault();
    target.focus();
  });
}

function targetOf(key: string): HTMLElement | null | undefined {
  if (key === '/') return document.querySelector<HTMLElement>('input[type=search]');
  if (key !== 'j' && key !== 'k') return undefined;
  const rows = [...document.querySelectorAll<HTMLElement>('a.row-link')];
  return rows[rows.findIndex((row) => row === document.activeElement) + (key === 'j' ? 1 : -1)];
}
