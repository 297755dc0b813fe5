# A small study of this machine, which takes about five minutes.
# docs/reference/config.md lists every key, and `hwsweep --help` says where docs/ is.
repetitions: 20            # timed executions of each configuration and counter group
warmup: 3
simulated_repetitions: 2   # used only where the counters are simulated
objective: pi              # pi weighs speed against cores used; time is speed alone
models:
  max_rows: 3000           # signatures to train on
  cross_validation: false  # true adds the published protocol's 5-fold, and a few minutes
platforms:
  local:
    kind: cpu
    regions:               # user/histogram would add regions/histogram.c from the study folder
      - stream/copy
      - stream/triad
      - custom/*
      - polybench/gemm
      - polybench/atax
      - polybench/jacobi-2d
      - nas/cg-spmv        # nas/* are never trained on, and so test the tuning models
      - nas/lu-norm
    threads: few           # 1, 2, 4 and 8, as far as there are cores; or all; or a list
    sizes: [L1x0.05, L1x0.5, L2x0.1, L2x0.5] # working sets, as multiples of a cache
    openmp:
      - {affinity: close, schedule: static}
      - {affinity: spread, schedule: static}
      - {affinity: close, schedule: dynamic, chunk: 16}
      - {affinity: close, schedule: guided}
    counters: auto         # papi if the CPU has counters, else simulated, else none
