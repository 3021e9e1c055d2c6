"""Energy storms: a correct program to start from. The rules are in statement.md.

Usage: mpirun python3 main.py SIZE STORM_FILE...

For now every rank solves the whole problem: share the work by world.rank and world.size.
"""

import sys
import time

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

world = MPI.COMM_WORLD
Storm = NDArray[np.int64]  # one row for each particle: position, energy

# ==== PARALLELISE FROM HERE ====


def simulate(size: int, storms: list[Storm]) -> list[tuple[int, float]]:
    cells = np.arange(size, dtype=np.int64)
    layer = np.zeros(size, dtype=np.float32)
    peaks = []
    for storm in storms:
        # 1. Every particle adds energy to every cell.
        energies = storm[:, 1].astype(np.float32) * np.float32(1000) / np.float32(size)
        for position, energy in zip(storm[:, 0], energies):
            layer += energy / np.sqrt((np.abs(cells - position) + 1).astype(np.float32))

        # 2. Each interior cell becomes the mean of three.
        layer[1:-1] = (layer[:-2] + layer[1:-1] + layer[2:]) / np.float32(3)

        # 3. The highest positive cell that is above both neighbours.
        inner = layer[1:-1]
        heights = np.zeros_like(layer)
        heights[1:-1] = np.where((inner > layer[:-2]) & (inner > layer[2:]), inner, 0)
        best = int(heights.argmax())
        peaks.append((best, float(heights[best])))
    return peaks


# ==== PARALLELISE UP TO HERE ====


def read_storm(path: str) -> Storm:
    """The judge's clock starts when the first file is opened."""
    with open(path, encoding="utf-8-sig") as file:
        numbers = np.fromstring(file.read(), dtype=np.int64, sep=" ")
    return numbers[1 : 1 + 2 * numbers[0]].reshape(-1, 2)


def main() -> None:
    world.Barrier()  # The first rank to open a file starts the clock for all.
    size, storms = int(sys.argv[1]), [read_storm(path) for path in sys.argv[2:]]
    start = time.perf_counter()
    peaks = simulate(size, storms)
    if world.rank == 0:
        print(f"Time: {time.perf_counter() - start:f}")
        print("Result:", *(f"{position} {value:f}" for position, value in peaks), flush=True)


if __name__ == "__main__":
    main()
