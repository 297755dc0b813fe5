# The Nyx cosmology code on Haswell nodes, in data/: one counter group a row, and no cycles.
# By Tanzima Islam, tzislam/2019-proTools-data on GitHub, MIT; converted from HDF5 to CSV.
models:
  max_rows: 3000
imports:
  - files: data/nyx_haswell.csv.gz
    platform: cori-haswell
    counter_source: papi
    columns:
      param: ranks
      repetition: rank
