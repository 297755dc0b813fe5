# KTT's own output for four GPUs, in data/. The files name their GPU, kernel and unit of time.
# From AutoTuningAssociation/benchmark_hub and HiPerCoRe/KTT on GitHub, both MIT.
models:
  max_rows: 3000
imports:
  # coulomb_2080_T4.json.gz is left out: it holds coulomb_2080.json.gz's measurements again.
  - files: [data/KT*.json.gz, data/coulomb_2080.json.gz, data/legacy_counters_1070.json.gz]
  # The older CSV names no GPU.
  - files: data/vectorAdd_2080.csv
    platform: NVIDIA GeForce RTX 2080
