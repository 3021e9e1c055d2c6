"""podium builds and runs this program to see whether a Python toolchain works.

For a toolchain with MPI or a GPU, podium first removes each "# MPI: " or "# GPU: ".
"""

import ctypes

# MPI: from mpi4py import MPI

answer, rank = ctypes.c_int(42).value, 0
# MPI: answer, rank = MPI.COMM_WORLD.allreduce(answer, MPI.MIN), MPI.COMM_WORLD.rank
# GPU: assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0, "CUDA does not start"
if rank == 0:
    print("Result:", answer)
