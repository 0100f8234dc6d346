import { render } from 'preact';
import { App } from './app.js';
import { listenForKeys } from './keys.js';
import { followLinks } from './router.js';
import { startSession } from './session.js';
import { applySavedTheme } from './theme.js';

applySavedTheme();
followLinks();
listenForKeys();
render(<App />, document.body);
void startSession();
