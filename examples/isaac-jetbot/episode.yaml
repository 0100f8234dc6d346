name: isaac-jetbot
workdir: .
params: { seed: 7, max_steps: 400 }
models:
  policy:
    runtime: isaac-sim # only for its Python, which every such host has
    command: [policy.py]
    devices: []
    ready: { http: /healthz }
scene:
  runtime: isaac-sim
  command: [scene.py]
  result: required
outputs: [path.csv]
timeouts:
  # The first start on a machine compiles shaders for minutes.
  scene: { base: 15m, each: 1s, param: max_steps }
