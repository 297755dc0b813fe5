"""Run as each rank, with the path of an MPI library: prints how many ranks it finds."""

import ctypes
import sys

_MPICH_WORLD, _STANDARD_ABI_WORLD = 0x44000000, 0x101


def main(path: str) -> None:
    mpi, size = ctypes.CDLL(path, ctypes.RTLD_GLOBAL), ctypes.c_int()
    world = _STANDARD_ABI_WORLD if "libmpi_abi" in path else _MPICH_WORLD
    if hasattr(mpi, "ompi_mpi_comm_world"):
        world = ctypes.addressof(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
    mpi.MPI_Init(None, None)
    mpi.MPI_Comm_size(ctypes.c_void_p(world), ctypes.byref(size))
    print(f"world of {size.value}", flush=True)
    mpi.MPI_Finalize()


if __name__ == "__main__":
    main(sys.argv[1])
