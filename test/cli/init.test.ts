import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { listExamples, scaffold } from '../../src/cli/scaffold.js';
import { PACKAGE_ROOT } from '../../src/os/package.js';
import { scratch } from '../support/scratch.js';

const ajv = new Ajv({ strict: false });
const validators = new Map();
const read = (...parts) => readFileSync(join(...parts), 'utf8');

function expectValidForEditors(file) {
  const schema = read(dirname(file), /^# yaml-language-server: \$schema=(.+)/.exec(read(file))[1]);
  if (!validators.has(schema)) validators.set(schema, ajv.compile(JSON.parse(schema)));
  const validate = validators.get(schema);
  expect(validate(parse(read(file))), `${file}: ${JSON.stringify(validate.errors)}`).toBe(true);
}

test.for(listExamples(PACKAGE_ROOT))('starts from %s, with specs that the schemas beside them accept', (example) => {
  const target = join(scratch(), 'new', 'project');
  const { files, spec } = scaffold(PACKAGE_ROOT, example, target);
  expect(spec).toBe('episode.yaml');
  expect(files.filter((path) => path.includes('node_modules'))).toEqual([]);
  const specs = files.filter((path) => /^(episode|sweep|host).*\.yaml$/.test(path));
  expect(specs).toContain('host.yaml');
  for (const path of specs) expectValidForEditors(join(target, path));
});

test("leaves a project's own files alone, and runs the example from its folder", () => {
  const own = { 'README.md': 'mine', '.gitignore': 'mine', 'package.json': '{}', 'host.yaml': 'id: mine' };
  const target = scratch(own);
  expect(scaffold(PACKAGE_ROOT, 'navigate', target)).toMatchObject({ folder: 'navigate', spec: 'episode.yaml' });
  for (const [name, text] of Object.entries(own)) expect(read(target, name)).toBe(text);
  expect(parse(read(target, 'episode.yaml'))).toMatchObject({
    workdir: 'navigate',
    inputs: { world: { path: 'navigate/world.ply' }, mujoco: { path: 'navigate/node_modules/@mujoco/mujoco' } },
  });
  expectValidForEditors(join(target, 'navigate', 'episode.yaml'));
  expect(() => scaffold(PACKAGE_ROOT, 'navigate', target)).toThrow(/navigate is in use. Nothing was written/);
});

test("names the example's own spec when the project has an episode.yaml", () => {
  const target = scratch({ 'episode.yaml': 'mine' });
  expect(scaffold(PACKAGE_ROOT, 'navigate', target).spec).toBe('navigate/episode.yaml');
  expect(read(target, 'episode.yaml')).toBe('mine');
});

test('treats a fresh repository as empty, and refuses a file', () => {
  const target = scratch();
  mkdirSync(join(target, '.git'));
  expect(scaffold(PACKAGE_ROOT, 'navigate', target).folder).toBe('.');
  expect(() => scaffold(PACKAGE_ROOT, 'navigate', join(target, 'scene.js'))).toThrow(/is a file/);
});

test('puts back the files that npm drops or renames', () => {
  const installed = scratch({
    'examples/a/episode.yaml': 'scene: { command: x }',
    'examples/a/.npmignore': 'renamed',
    'dist/example-files.json': JSON.stringify({ 'a/.gitignore': 'out', 'b/package-lock.json': '{}' }),
  });
  const target = scratch();
  scaffold(installed, 'a', target);
  expect(readdirSync(target).sort()).toEqual(['.gitignore', '.schemas', 'episode.yaml', 'host.yaml']);
  expect([read(target, '.gitignore'), existsSync(join(target, '.schemas', 'sweep.json'))]).toEqual(['out', true]);
});
