import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from 'vitest';
import { startStack, type Stack } from '../support/stack.js';
import { CHROMIUM, launchBrowser } from './browser.js';

/** One stack and one browser for a test file. */
export function useRig() {
  let browser;
  const rig = {
    stack: undefined as Stack,

    /** A tab with a profile of its own. The test fails if it throws, breaks its policy or leaves loopback. */
    async newTab(options = {}) {
      const context = await browser.newContext({ baseURL: rig.stack.file.url, ...options });
      context.setDefaultTimeout(60_000);
      // Most of a test's time would go on waiting for the page's next refresh.
      await context.addInitScript(() => {
        const later = globalThis.setTimeout;
        Object.assign(globalThis, { setTimeout: (run, ms, ...rest) => later(run, ms === 1000 ? 250 : ms, ...rest) });
      });
      const page = await context.newPage();
      const faults: string[] = [];
      const isOurs = () => !/^\/(temporal|v1)\//.test(new URL(page.url()).pathname);
      page.on('pageerror', (error) => isOurs() && faults.push(error.message));
      page.on('console', (line) => isOurs() && /Content Security Policy/.test(line.text()) && faults.push(line.text()));
      page.on(
        'request',
        (request) => /^https?:\/\/(?!127\.0\.0\.1|\w+\.test)/.test(request.url()) && faults.push(request.url()),
      );
      onTestFinished(async () => {
        await context.close();
        expect(faults).toEqual([]);
      });
      return page;
    },

    async link(token = rig.stack.token): Promise<string> {
      const request = { headers: { authorization: `Bearer ${token}` } };
      const { path } = await rig.stack.transport.json('POST', '/v1/sign-in-links', request);
      return rig.stack.file.url + path;
    },

    async token(name: string, role: string): Promise<string> {
      return (await rig.stack.transport.json('POST', '/v1/tokens', { json: { name, role } })).token;
    },

    async signIn({ token = rig.stack.token, path = '/', ...options } = {}) {
      const page = await rig.newTab(options);
      await page.goto((await rig.link(token)).replace('#', `?next=${encodeURIComponent(path)}#`));
      await page.getByRole('button', { name: 'Sign out' }).waitFor();
      return page;
    },
  };

  beforeAll(async () => {
    if (CHROMIUM) [rig.stack, browser] = await Promise.all([startStack(), launchBrowser()]);
  });
  beforeEach((context) => context.skip(!CHROMIUM, 'Chromium is not installed'));
  afterAll(() => Promise.all([browser?.close(), rig.stack?.close()]));
  return rig;
}

export function see(scope, text: string | RegExp): Promise<void> {
  return scope.getByText(text).filter({ visible: true }).first().waitFor();
}

export function press(scope, name: string): Promise<void> {
  return scope.getByRole('button', { name, exact: true }).click();
}
