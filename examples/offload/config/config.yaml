# Which computations gain from this machine's OpenCL device? See docs/reference/offloading.md.
# Without a GPU that device is PoCL, a CPU, and the figures prove the mechanism only.
repetitions: 6
rounds: 2
objective: time
polybench_gpu:
  sizes: [mini, small, medium]
  precision: [double]
models: {cross_validation: false}
platforms:
  cpu:
    regions: [polybench-gpu/*]
    threads: few
  card:
    kind: gpu
    backend: opencl
    regions: [polybench-gpu/*]
    search: random           # leave these two out to time every configuration
    budget: 3
