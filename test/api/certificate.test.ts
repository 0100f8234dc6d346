import { X509Certificate } from 'node:crypto';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadCertificate } from '../../src/api/certificate.js';
import { scratch } from '../support/scratch.js';

test('a certificate is generated once, privately, and can vouch for no other', async () => {
  const dir = scratch();
  const first = await loadCertificate({ dir });
  expect(await loadCertificate({ dir })).toEqual(first);
  expect(new X509Certificate(first.cert).ca).toBe(false);
  if (process.platform !== 'win32') expect(statSync(join(dir, 'certificate.pem')).mode & 0o777).toBe(0o600);
});

test("one's own certificate is not pinned, and a wrong pair is explained", async () => {
  const [own, other] = [await loadCertificate({ dir: scratch() }), await loadCertificate({ dir: scratch() })];
  const dir = scratch({ cert: `\ufeff${own.cert}`, key: own.key, other: other.key });
  const load = (key) => loadCertificate({ dir, certFile: join(dir, 'cert'), keyFile: key && join(dir, key) });
  expect(await load('key')).toEqual({ cert: own.cert, key: own.key });
  await expect(load('other')).rejects.toThrow(/key is not the certificate's/);
  await expect(load('absent')).rejects.toThrow(/Cannot read .*absent: ENOENT/);
  await expect(load(undefined)).rejects.toThrow(/go together/);
});
