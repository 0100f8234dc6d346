import { Argument } from 'commander';
import type { Shell } from '../completion.js';
import type { Verb } from '../context.js';
import { print } from '../print.js';

const SHELLS: Shell[] = ['bash', 'zsh', 'fish', 'powershell'];

export const completion: Verb = (program) => {
  program
    .command('completion')
    .description("print a script that teaches your shell this program's verbs and options")
    .addArgument(new Argument('<shell>', 'which shell').choices(SHELLS))
    .action(async (shell: Shell) => {
      const { completionScript } = await import('../completion.js');
      print(completionScript(program, shell));
    });
};
