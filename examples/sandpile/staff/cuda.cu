// One launch for each step, and one thread for a short column of cells, which gather grains from
// their neighbours. A warp adds up its topplings before it touches the global count.
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "sandpile.h"

constexpr int BLOCK = 128, ROWS_PER_THREAD = 16;

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
    exit(2);
}

__global__ void advance(const unsigned char *old, unsigned char *next, int size, unsigned long long *topplings) {
    int column = blockIdx.x * BLOCK + threadIdx.x, first = blockIdx.y * ROWS_PER_THREAD, count = 0;
    // Heights stay below 8, so a height divided by 4 says whether the cell topples.
    auto topples = [&](int y, int x) { return y < 0 || y >= size || x < 0 || x >= size ? 0 : old[y * size + x] / 4; };
    for (int row = first; row < min(first + ROWS_PER_THREAD, size) && column < size; row++) {
        int gained = topples(row - 1, column) + topples(row + 1, column) + topples(row, column - 1) + topples(row, column + 1);
        count += topples(row, column);
        next[row * size + column] = old[row * size + column] % 4 + gained;
    }
    for (int distance = 16; distance > 0; distance /= 2) count += __shfl_down_sync(~0u, count, distance);
    if (threadIdx.x % 32 == 0 && count > 0) atomicAdd(topplings, (unsigned long long)count);
}

long long simulate(int size, int steps, unsigned char *heights) {
    size_t cells = (size_t)size * size;
    unsigned char *old, *next;
    unsigned long long *counter, topplings;
    check(cudaMalloc(&old, cells));
    check(cudaMalloc(&next, cells));
    check(cudaMalloc(&counter, sizeof topplings));
    check(cudaMemset(counter, 0, sizeof topplings));
    check(cudaMemcpy(old, heights, cells, cudaMemcpyHostToDevice));
    dim3 grid((size + BLOCK - 1) / BLOCK, (size + ROWS_PER_THREAD - 1) / ROWS_PER_THREAD);
    for (int step = 0; step < steps; step++) {
        advance<<<grid, BLOCK>>>(old, next, size, counter);
        std::swap(old, next);
    }
    check(cudaGetLastError());
    check(cudaMemcpy(heights, old, cells, cudaMemcpyDeviceToHost));
    check(cudaMemcpy(&topplings, counter, sizeof topplings, cudaMemcpyDeviceToHost));
    check(cudaFree(old));
    check(cudaFree(next));
    check(cudaFree(counter));
    return (long long)topplings;
}
