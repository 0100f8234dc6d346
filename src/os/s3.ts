import type { S3Client } from '@aws-sdk/client-s3';

export interface S3Options {
  env: NodeJS.ProcessEnv;
  endpoint?: string;
  region?: string;
}

/**
 * A client for AWS or any S3-compatible server. Without keys in `env` its requests are unsigned, which suits a public
 * bucket. The SDK's own search for credentials is never used: it would ask the instance-metadata address.
 */
export async function createS3Client({ env, endpoint, region }: S3Options): Promise<S3Client> {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  if (Boolean(accessKeyId) !== Boolean(secretAccessKey)) {
    throw new Error('Cannot use S3: only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set. Set both.');
  }
  // The SDK is pinned to a release that supports this Node, so its notice about later ones is of no use to anyone.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const { S3Client } = await import('@aws-sdk/client-s3');
  const url = endpoint || env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL;
  return new S3Client({
    region: region || env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1',
    ...(url ? { endpoint: url, forcePathStyle: true } : { followRegionRedirects: true }),
    ignoreConfiguredEndpointUrls: true,
    credentials: {
      accessKeyId: accessKeyId ?? '',
      secretAccessKey: secretAccessKey ?? '',
      sessionToken: env.AWS_SESSION_TOKEN || undefined,
    },
    ...(!accessKeyId && { signer: { sign: (request) => Promise.resolve(request) } }),
    // The `auto` mode, which a profile may choose, also asks the instance-metadata address.
    defaultsMode: 'standard',
    // Many compatible servers do not know the trailing checksums that the SDK sends by default.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: {
      connectionTimeout: 10_000,
      socketTimeout: 120_000,
      httpAgent: { maxSockets: 512 },
      httpsAgent: { maxSockets: 512 },
    },
  });
}
