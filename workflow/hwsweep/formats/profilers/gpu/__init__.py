"""The output of Nsight Compute, Nsight Systems, nvprof and rocprof."""
