// The robot and its world in MuJoCo.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

/** @typedef {{ x: number, y: number, heading: number, ranges: number[], touching: boolean }} Reading */
/** @typedef {{ speed: number, turn: number }} Action Metres and radians a second. */
/** @typedef {Awaited<ReturnType<typeof loadRobot>>} Robot */

export const RADIUS_METRES = 0.12;
/** Where the rangefinders point, in radians to the left of straight ahead. */
export const RAY_ANGLES = [-90, -60, -35, -15, 0, 15, 35, 60, 90].map((degrees) => (degrees * Math.PI) / 180);

const RANGE_METRES = 2;
const WHEEL_RADIUS_METRES = 0.04;
const HALF_TRACK_METRES = 0.09;
const PHYSICS_STEP_SECONDS = 0.0125;
const PHYSICS_STEPS_PER_ACTION = 8;

/** @param {string} mujocoFolder @param {import('./world.js').World} world */
export async function loadRobot(mujocoFolder, world) {
  /** @type {typeof import('@mujoco/mujoco')} */
  const { default: loadMujoco } = await import(pathToFileURL(join(mujocoFolder, 'mujoco.js')).href);
  const mujoco = await loadMujoco();
  const model = mujoco.MjModel.from_xml_string(modelXml(world));
  const data = new mujoco.MjData(model);

  // Array views die when MuJoCo's heap grows, so none is kept between calls.
  /** @returns {Reading} */
  function read() {
    mujoco.mj_forward(model, data);
    const [x, y, , w, i, j, k] = data.qpos;
    const [bumper, ...distances] = /** @type {Float64Array} */ (data.sensordata);
    return {
      x,
      y,
      heading: Math.atan2(2 * (w * k + i * j), 1 - 2 * (j * j + k * k)),
      ranges: distances.map((distance) => (distance < 0 ? RANGE_METRES : Math.min(distance, RANGE_METRES))),
      touching: bumper > 0,
    };
  }

  return {
    /** Forgets all earlier state, so that a rollout does not depend on those before it. */
    reset(/** @type {import('./world.js').Task} */ { start, heading }) {
      mujoco.mj_resetData(model, data);
      data.qpos.set([...start, WHEEL_RADIUS_METRES, Math.cos(heading / 2), 0, 0, Math.sin(heading / 2)]);
      return read();
    },

    /** Drives for a tenth of a second. */
    drive(/** @type {Action} */ { speed, turn }) {
      data.ctrl.set([-1, 1].map((side) => (speed + side * turn * HALF_TRACK_METRES) / WHEEL_RADIUS_METRES));
      // Casting rays takes longer than the physics, and only the last reading is used.
      const sensors = mujoco.mjtDisableBit.mjDSBL_SENSOR.value;
      const options = model.opt;
      options.disableflags |= sensors;
      for (let step = 0; step < PHYSICS_STEPS_PER_ACTION; step++) mujoco.mj_step(model, data);
      options.disableflags &= ~sensors;
      return read();
    },
  };
}

function modelXml(/** @type {import('./world.js').World} */ { obstacles }) {
  /** @type {<T>(items: T[], xml: (item: T, at: number) => string) => string} */
  const each = (items, xml) => items.map(xml).join('\n');
  const wheels = [1, -1];
  // Collision bit 1 is the floor, which wheels and casters touch; bit 2 is obstacles, which the chassis touches.
  return `<mujoco>
    <option timestep="${PHYSICS_STEP_SECONDS}" integrator="implicitfast"/>
    <asset>${each(obstacles, ({ vertices }, at) => `<mesh name="part${at}" vertex="${vertices.flat().join(' ')}"/>`)}</asset>
    <worldbody>
      <geom type="plane" size="0 0 1" contype="1" conaffinity="1"/>
      ${each(obstacles, (_, at) => `<geom type="mesh" mesh="part${at}" contype="2" conaffinity="2"/>`)}
      <body name="robot">
        <freejoint/>
        <geom name="chassis" type="cylinder" size="${RADIUS_METRES} 0.025" pos="0 0 0.01" mass="2" contype="2" conaffinity="2"/>
        ${each([0.1, -0.1], (x) => `<geom size="0.015" pos="${x} 0 -0.0245" mass="0.02" condim="1" priority="1"/>`)}
        ${each(RAY_ANGLES, (angle, at) => `<site name="ray${at}" pos="0 0 0.06" zaxis="${Math.cos(angle)} ${Math.sin(angle)} 0"/>`)}
        ${each(
          wheels,
          (side, at) => `<body pos="0 ${side * HALF_TRACK_METRES} 0">
            <joint name="wheel${at}" axis="0 1 0" armature="0.002"/>
            <geom size="${WHEEL_RADIUS_METRES}" mass="0.1"/>
          </body>`,
        )}
      </body>
    </worldbody>
    <actuator>${each(wheels, (_, at) => `<velocity joint="wheel${at}" kv="0.1" ctrlrange="-20 20"/>`)}</actuator>
    <sensor>
      <contact geom1="chassis" data="found"/>
      ${each(RAY_ANGLES, (_, at) => `<rangefinder site="ray${at}"/>`)}
    </sensor>
  </mujoco>`;
}
