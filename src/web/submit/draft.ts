const SAVED_AS = 'showrunner-draft';

const EXAMPLE = `name: hello
params: { seed: 7 }
scene:
  command: [node, -p, "'seed ' + process.env.EPISODE_PARAM_SEED"]
`;

/** The draft lasts as long as the tab, through reloads and sign-ins. */
export function saveDraft(text: string): void {
  try {
    sessionStorage.setItem(SAVED_AS, text);
  } catch {
    // It is too large to keep, and the server will say so too.
  }
}

export function loadDraft(): string {
  return sessionStorage.getItem(SAVED_AS) ?? EXAMPLE;
}
