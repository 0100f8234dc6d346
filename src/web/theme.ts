const SAVED_AS = 'showrunner-theme';

export function applySavedTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(SAVED_AS) ?? '';
}

/** Switching back to what the system prefers means following the system again. */
export function toggleTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (localStorage.getItem(SAVED_AS) ?? system) === 'dark' ? 'light' : 'dark';
  if (next === system) localStorage.removeItem(SAVED_AS);
  else localStorage.setItem(SAVED_AS, next);
  applySavedTheme();
}
