"""A policy server that steers towards the goal. Put your model in `act`."""

from __future__ import annotations

import json
import math
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def act(bearing: float) -> list[float]:
    """Gives m/s forwards and rad/s to the left, for a goal that lies `bearing` radians to the left."""
    return [0.25 * max(0.0, math.cos(bearing)), max(-2.0, min(2.0, 2.5 * bearing))]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.reply({"ready": True})

    def do_POST(self) -> None:
        observation = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply({"action": act(observation["bearing"])})

    def reply(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A line for every control step would bury the errors."""


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
