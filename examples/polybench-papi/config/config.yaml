# PAPI presets of 28 PolyBench kernels, in data/. Half the rows are faulty: see the report's Quality.
# By Maciej Kocot, mackoo13/popsicle on GitHub, MIT.
imports:
  - files: data/all_pb.csv
    platform: popsicle
    time_unit: ms            # the file does not say; the cycles do
    columns:
      region: alg
      size: run
