"""Everything that touches Isaac Sim 6. NOT YET RUN ON ISAAC SIM. Import it only once the app has started."""

from __future__ import annotations

import math

from isaacsim.core.experimental.objects import GroundPlane
from isaacsim.core.experimental.utils import app, stage
from isaacsim.core.simulation_manager import SimulationManager
from isaacsim.robot.experimental.wheeled_robots.controllers import DifferentialController
from isaacsim.robot.experimental.wheeled_robots.robots import WheeledRobot

FRAME_S = 1 / 60
FRAMES_PER_STEP = 6
SETTLING_FRAMES = 20


class Jetbot:
    """A Jetbot on a flat floor."""

    def __init__(self, assets: str) -> None:
        stage.set_stage_up_axis("Z")
        stage.set_stage_units(meters_per_unit=1.0)
        GroundPlane("/World/Floor")
        self._robot = WheeledRobot(
            paths="/World/Jetbot",
            usd_path=f"{assets}/Isaac/Robots/NVIDIA/Jetbot/jetbot.usd",
            wheel_dof_names=["left_wheel_joint", "right_wheel_joint"],
            positions=[0.0, 0.0, 0.05],
        )
        self._wheels = DifferentialController(wheel_radius=0.03, wheel_base=0.1125)
        SimulationManager.setup_simulation(dt=FRAME_S, device="cpu")
        app.play()
        app.update_app(steps=SETTLING_FRAMES)

    def pose(self) -> tuple[float, float, float]:
        """x and y in metres, and the heading in radians."""
        position, (w, x, y, z) = (array.numpy()[0] for array in self._robot.get_world_poses())
        return float(position[0]), float(position[1]), math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))

    def drive(self, action: list[float]) -> None:
        """Holds [m/s, rad/s] for a tenth of a second."""
        self._robot.apply_wheel_actions(self._wheels.forward(action))
        app.update_app(steps=FRAMES_PER_STEP)
