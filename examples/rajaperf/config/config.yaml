# Caliper's profiles of the RAJA Performance Suite: top-down counters on one CPU core in data/quartz/,
# and CUDA times in data/lassen/. There are no transfer times.
# By Lawrence Livermore National Laboratory, LLNL/thicket-tutorial on GitHub, MIT.
imports:
  - {files: data/quartz/GCC*, platform: quartz-gcc}
  - {files: data/quartz/clang*, platform: quartz-clang}
  - data/lassen
models:
  # A kernel's name starts with its group, as in Stream_TRIAD, so each group is held out whole.
  offload:
    lassen: [quartz-gcc, quartz-clang]
