// A correct simulation with one thread of the GPU for each row. The rules are in statement.md.
#include <cstdlib>

#include "sandpile.h"

// ==== PARALLELISE FROM HERE ====

__global__ void advance(const unsigned char *old, unsigned char *next, int size, unsigned long long *topplings) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
    if (row >= size) return;
    for (int column = 0; column < size; column++) {
        int cell = row * size + column, height = old[cell];
        if (height >= 4) height -= 4, count++;
        if (row > 0 && old[cell - size] >= 4) height++;
        if (row < size - 1 && old[cell + size] >= 4) height++;
        if (column > 0 && old[cell - 1] >= 4) height++;
        if (column < size - 1 && old[cell + 1] >= 4) height++;
        next[cell] = height;
    }
    atomicAdd(topplings, (unsigned long long)count);
}

long long simulate(int size, int steps, unsigned char *heights) {
    size_t cells = (size_t)size * size;
    unsigned char *grids;
    unsigned long long *counter, topplings = 0;
    cudaMalloc(&grids, 2 * cells);
    cudaMalloc(&counter, sizeof topplings);
    cudaMemset(counter, 0, sizeof topplings);
    cudaMemcpy(grids, heights, cells, cudaMemcpyHostToDevice);
    for (int step = 0; step < steps; step++)
        advance<<<(size + 31) / 32, 32>>>(grids + step % 2 * cells, grids + (1 - step % 2) * cells, size, counter);
    cudaMemcpy(heights, grids + steps % 2 * cells, cells, cudaMemcpyDeviceToHost);
    cudaMemcpy(&topplings, counter, sizeof topplings, cudaMemcpyDeviceToHost);
    cudaFree(grids);
    cudaFree(counter);
    if (cudaGetLastError() != cudaSuccess) abort();
    return (long long)topplings;
}

// ==== PARALLELISE UP TO HERE ====
