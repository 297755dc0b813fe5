# The reference study: 12 groups x 32 thread counts x 29 sizes x 11 settings x 100 repetitions,
# or 12,249,600 executions for each of 25 regions.
# docs/reference/config.md lists every key, and `hwsweep --help` says where docs/ is.
# It takes tens of thousands of node-hours: see `hwsweep plan`, and the preset `overnight`.
repetitions: 100
warmup: 3
rounds: 5                  # the repetitions are split over this many fresh processes
timeout_s: 60              # an execution that takes longer ends its configuration
objective: pi
platforms:
  e5-4620:
    kind: cpu
    # With these, `hwsweep plan` works on any machine, and a node that differs refuses to measure.
    # For another CPU, change or remove them; `plan` then prints sizes that fit.
    hardware:
      cores: 32
      sockets: 4
      l1: 32KiB
      l2: 256KiB
      l3: 16MiB
      counter_groups: 12
    regions: [stream/*, polybench/*, custom/*, nas/*]
    threads: all
    sizes: [L1x0.25, L1x0.5, L1x0.75, L1x1, L1x2, L1x4, L1x6,
            L2x1, L2x1.5, L2x2, L2x4, L2x8, L2x16, L2x24, L2x32,
            L3x0.75, L3x1, L3x1.5, L3x2, L3x3, L3x4,
            MEMx1.5, MEMx2, MEMx3, MEMx4, MEMx6, MEMx8, MEMx12, MEMx16]
    openmp:
      - {affinity: close, schedule: static}
      - {affinity: spread, schedule: static}
      - {affinity: close, schedule: static, chunk: 1}
      - {affinity: close, schedule: static, chunk: 16}
      - {affinity: close, schedule: static, chunk: 256}
      - {affinity: close, schedule: dynamic, chunk: 1}
      - {affinity: close, schedule: dynamic, chunk: 16}
      - {affinity: close, schedule: dynamic, chunk: 256}
      - {affinity: close, schedule: guided, chunk: 1}
      - {affinity: close, schedule: guided, chunk: 16}
      - {affinity: close, schedule: guided, chunk: 256}
    counters: papi           # every preset that counts on the node, in as few groups as possible
    compiler: gcc
    flags: -O2
    # modules: [gcc/13.2, papi/7.2]
    slurm:                   # for `hwsweep run --profile slurm`; see docs/guides/run-on-a-cluster.md
      partition:
      account:
      time_limit: 2h         # a longer shard goes on in further jobs
      max_nodes: 20

  # The reference study's six GPUs, with their kernels. Remove those that you lack, and add others
  # in the same way; docs/guides/add-a-gpu.md has the steps.
  gtx-680: &gpu              # `<<: *gpu` below copies these keys
    kind: gpu
    backend: ktt             # or cuda, which needs no KTT but reads counters only from Volta on
    ktt:
      python: python3.10     # one that can import your own pyktt
      path:                  # the folder with pyktt, unless that Python finds it by itself
    device: GTX 680          # a part of its name, so that no other GPU is measured in its place
    regions: [gpu/convolution, gpu/coulomb, gpu/nbody, gpu/transpose, gpu/gemm]
    slurm: {partition: , account: , gpus: 1}
  gtx-750: {<<: *gpu, device: GTX 750}
  gtx-1070:
    <<: *gpu
    device: GTX 1070
    regions: [gpu/convolution, gpu/coulomb, gpu/nbody, gpu/transpose, gpu/gemm, gpu/reduction]
  rtx-2080:
    <<: *gpu
    device: RTX 2080
    regions: [gpu/convolution, gpu/coulomb, gpu/nbody, gpu/transpose, gpu/gemm, gpu/bicg, gpu/hotspot]
  rtx-3090: {<<: *gpu, device: RTX 3090}
  rtx-4080:
    <<: *gpu
    device: RTX 4080
    regions: [gpu/convolution, gpu/coulomb, gpu/nbody, gpu/transpose, gpu/gemm, gpu/bicg]
