# The reference study's method on all 25 regions, in at most 100 node-hours. Name the partition
# below, then run `hwsweep plan --pilot --profile slurm`: where these sizes or this cost do not
# suit your nodes, it prints the keys that do.
# docs/reference/config.md lists every key, and `hwsweep --help` says where docs/ is.
repetitions:
  max: 100
  adaptive: true           # a configuration stops once more repetitions would change no label
  budget_s: 8              # or once its timed executions have taken this long
warmup: 1
rounds: 5                  # the repetitions are split over this many fresh processes
timeout_s: 60              # an execution that takes longer ends its configuration
objective: pi
slurm:
  max_node_hours: 100      # the sweep ends here, whatever the estimate was
platforms:
  cluster:
    kind: cpu
    # The reference study's node. With these keys, `hwsweep plan` gives the cost on that one.
    # hardware: {cores: 32, sockets: 4, l1: 32KiB, l2: 256KiB, l3: 16MiB, counter_groups: 12}
    regions: [stream/*, polybench/*, custom/*, nas/*]
    threads: spaced        # 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on, and all cores
    sizes: [L1x0.5, L1x1, L1x2, L1x4, L2x1, L2x2, L2x4, L2x8, L2x16, L2x32, L3x1, L3x2, L3x4, MEMx2]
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
    counters: auto           # every counter that the node has, in as few groups as possible
    # modules: [gcc/13.2, papi/7.2]
    slurm:                   # for `hwsweep run --profile slurm`; see docs/guides/run-on-a-cluster.md
      partition:
      account:
      max_nodes: 20
