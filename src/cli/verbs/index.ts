import type { Verb } from '../context.js';
import { down } from './down.js';
import { hosts } from './hosts.js';
import { init } from './init.js';
import { login } from './login.js';
import { logs } from './logs.js';
import { ls } from './ls.js';
import { outputs } from './outputs.js';
import { rerun } from './rerun.js';
import { run } from './run.js';
import { serve } from './serve.js';
import { show } from './show.js';
import { stop } from './stop.js';
import { token } from './token.js';
import { up } from './up.js';
import { validate } from './validate.js';
import { wait } from './wait.js';
import { watch } from './watch.js';
import { worker } from './worker.js';

/** In the order of `--help`. */
export const VERBS: Verb[] = [
  run,
  ls,
  show,
  logs,
  outputs,
  watch,
  wait,
  stop,
  rerun,
  hosts,
  up,
  down,
  serve,
  worker,
  init,
  validate,
  token,
  login,
];
