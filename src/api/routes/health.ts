import { z } from 'zod';
import { VERSION } from '../../os/package.js';
import type { Http } from '../http.js';
import type { ApiServices } from '../services.js';
import { ask } from '../temporal.js';

const config = { roles: 'anyone' } as const;
const schema = {
  tags: ['server'],
  security: [],
  response: { 200: z.object({ ok: z.literal(true), version: z.string() }) },
};
const OK = { ok: true, version: VERSION } as const;

export function healthRoutes(http: Http, { client }: ApiServices): void {
  http.get('/healthz', { config, schema: { ...schema, summary: 'Tell whether the server runs' } }, () => OK);

  http.get(
    '/readyz',
    { config, schema: { ...schema, summary: 'Tell whether the server can reach Temporal' } },
    async () => {
      await ask(client, () => client.workflowService.describeNamespace({ namespace: client.options.namespace }));
      return OK;
    },
  );

  http.get('/v1/openapi.json', { config, schema: { hide: true } }, () => http.swagger());
}
