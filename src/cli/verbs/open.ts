import { route } from '../../client/transport.js';
import type { Verb } from '../context.js';
import { emit, remark } from '../print.js';
import { findRecord, isSweep } from '../records.js';
import { openBrowser, signInLink } from '../sign-in.js';

export const open: Verb = (program, context) => {
  program
    .command('open')
    .description('print a one-time link that signs you in to the page, and open it in a browser')
    .argument('[id]', 'go straight to this episode or sweep')
    .option('--no-browser', 'only print the link')
    .option('--json', 'print the link and its expiry, and open no browser')
    .action(async (id: string | undefined, flags: { browser: boolean; json?: boolean }) => {
      const transport = await context.connect();
      const record = id === undefined ? undefined : await findRecord(transport, id);
      const path = record && route`/${isSweep(record) ? 'sweeps' : 'episodes'}/${record.id}`;
      const link = await signInLink(transport, path);
      emit(flags, link, ({ url }) => url);
      if (flags.json) return;
      remark(`The link works once, until ${new Date(link.expiresAt).toLocaleTimeString()}.`);
      if (flags.browser) openBrowser(link.url, context.env);
    });
};
