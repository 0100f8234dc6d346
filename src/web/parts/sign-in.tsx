import type { JSX } from 'preact';
import { useTitle } from '../router.js';
import { signInProblem } from '../session.js';
import { useShared } from '../shared.js';
import { Notice } from './notices.js';

export function SignIn(): JSX.Element {
  useTitle('Sign in');
  const problem = useShared(signInProblem);
  return (
    <section class="card sign-in">
      <h1>Sign in</h1>
      {problem && <Notice tone="bad">{problem}</Notice>}
      <p>Run this in a terminal, and follow the link that it prints.</p>
      <pre class="code">showrunner open</pre>
      <p class="muted">
        On another machine than the server's, first run the <code>showrunner login</code> command that an admin gives
        you.
      </p>
    </section>
  );
}
