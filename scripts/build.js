// Compiles src/ to dist/ and bundles the workflows, which saves every server start about two seconds.
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

process.chdir(join(import.meta.dirname, '..'));

const sources = readdirSync('src', { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.ts') && !file.startsWith('web'))
  .map((file) => join('src', file));
await build({ entryPoints: sources, outdir: 'dist', outbase: 'src', format: 'esm', target: 'node20' });
if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755);
if (existsSync('dist/workflows/index.js')) await bundleWorkflows();

async function bundleWorkflows() {
  const workflowsPath = 'dist/workflows/index.js';
  const bundleFile = 'dist/workflow-bundle.js';
  const flat = await build({ entryPoints: [workflowsPath], bundle: true, packages: 'external', write: false });
  const sdk = readFileSync(new URL('../package.json', import.meta.resolve('@temporalio/worker')));
  const digest = createHash('sha256')
    .update(sdk)
    .update(flat.outputFiles[0]?.text ?? '');
  const stamp = `// ${digest.digest('hex')}\n`;
  if (existsSync(`${bundleFile}.stamp`) && readFileSync(`${bundleFile}.stamp`, 'utf8') === stamp) return;

  const { bundleWorkflowCode, DefaultLogger } = await import('@temporalio/worker');
  const { code } = await bundleWorkflowCode({
    workflowsPath: join(process.cwd(), workflowsPath),
    logger: new DefaultLogger('WARN'),
  });
  writeFileSync(bundleFile, code);
  writeFileSync(`${bundleFile}.stamp`, stamp);
}
