"""What the tests and the benchmarks share: study folders, made-up rows and fake hardware."""
