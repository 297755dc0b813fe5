# Exhaustive sweeps of two GPU kernels, times only, in data/convolution/ and data/pnpoly/.
# From AutoTuningAssociation/benchmark_hub on GitHub, MIT.
models:
  max_tries: 600
imports:
  # T4 files name neither their GPU nor their kernel.
  - {files: data/convolution/A100.json.gz, platform: A100, region: convolution}
  - {files: data/convolution/A4000.json.gz, platform: A4000, region: convolution}
  - {files: data/convolution/MI250X.json.gz, platform: MI250X, region: convolution}
  - {files: data/convolution/W6600.json.gz, platform: W6600, region: convolution}
  # The RTX 2080 Ti's and the Titan's files hold times near 0.02 ms, which cannot be right.
  # They show what faulty history does to a search, and their own results mean nothing.
  - files: data/pnpoly/*.json.gz
