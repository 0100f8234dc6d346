// The scene: one rollout for each point. That is once in a plain run, and many times in a warm sweep.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { photographer } from './picture.js';
import { remotePolicy } from './policy-client.js';
import { loadRobot } from './robot.js';
import { rollOut } from './rollout.js';
import { chooseTask, readWorld } from './world.js';

/** @type {typeof import('../../sdk/node/showrunner.js')} */
const showrunner = createRequire(import.meta.url)(`${process.env.EPISODE_SDK}/node/showrunner.js`);

try {
  const world = readWorld(showrunner.inputPath('world'));
  const robot = await loadRobot(showrunner.inputPath('mujoco'), world);
  const photograph = photographer(world);

  await showrunner.map(async ({ index, params, outputs }) => {
    const [seed, policy, maxSteps] = [params.int('seed'), params.text('policy'), params.int('max_steps')];
    const rollout = await rollOut({
      robot,
      policy: remotePolicy(showrunner.modelUrl('policy'), policy),
      task: chooseTask(world, seed),
      maxSteps,
      onStep(step, metrics) {
        // In a warm sweep the events would mix the series of many points.
        if (index !== null || step % 5 !== 0) return;
        showrunner.progress(step / maxSteps);
        showrunner.logMetrics(step, metrics);
      },
    });
    const picture = index === null ? 'run.png' : `run-${index}.png`;
    writeFileSync(picture, photograph(rollout));
    outputs.push(picture);

    const { success, distance, path, collisions } = rollout;
    const steps = path.length - 1;
    const ending = success ? 'reached the goal' : `was ${distance.toFixed(2)} m from the goal`;
    console.log(`Seed ${seed}: the ${policy} policy ${ending} after ${steps} steps.`);
    return { success, steps, collisions: collisions.length };
  });
} catch (error) {
  console.error(error);
  showrunner.fail(error instanceof Error ? error.message : String(error));
  process.exitCode = 1;
}
