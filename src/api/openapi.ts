import type { SwaggerTransform } from '@fastify/swagger';
import { jsonSchemaTransform } from 'fastify-type-provider-zod';

/** Describes a route by its schemas, and by the roles that may call it. */
export const describeRoute: SwaggerTransform = (input) => {
  const { schema, url } = jsonSchemaTransform(input as Parameters<typeof jsonSchemaTransform>[0]);
  const { roles = [] } = input.route.config ?? {};
  // OpenAPI 3.1 lists roles where it would list OAuth scopes. Each entry is one alternative.
  const security = roles === 'anyone' ? [] : roles.map((role) => ({ token: [role] }));
  return { url, schema: { ...schema, security } };
};
