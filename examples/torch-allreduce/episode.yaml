name: torch-allreduce
workdir: .
devices: 0 # gloo needs no accelerator
params: { steps: 20 }
env: { OMP_NUM_THREADS: 1 }
scene:
  command: [python, allreduce.py]
  ranks: 2
  result: required
timeouts: { scene: 10m, silence: 2m }
