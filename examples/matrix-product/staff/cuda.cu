/* A block computes a TILE x TILE part of C from slices of A and B in shared memory. Each thread keeps
 * EACH x EACH sums in registers, so every value that it loads is used EACH times. */
#include <stdio.h>
#include <stdlib.h>

#include "multiply.h"

constexpr int SIDE = 16, EACH = 4, TILE = SIDE * EACH;

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    exit(1);
}

__global__ void multiply_tiles(int n, const double *a, const double *b, double *c) {
    __shared__ double a_slice[TILE][SIDE], b_slice[SIDE][TILE];
    int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    double sums[EACH][EACH] = {};
    for (int first = 0; first < n; first += SIDE) {
        for (int part = 0; part < TILE; part += SIDE) {
            int row = top + part + y, column = left + part + x;
            a_slice[part + y][x] = row < n && first + x < n ? a[row * n + first + x] : 0;
            b_slice[y][part + x] = column < n && first + y < n ? b[(first + y) * n + column] : 0;
        }
        __syncthreads();
        for (int k = 0; k < SIDE; k++)
            for (int i = 0; i < EACH; i++)
                for (int j = 0; j < EACH; j++) sums[i][j] += a_slice[i * SIDE + y][k] * b_slice[k][j * SIDE + x];
        __syncthreads();
    }
    for (int i = 0; i < EACH; i++)
        for (int j = 0; j < EACH; j++) {
            int row = top + i * SIDE + y, column = left + j * SIDE + x;
            if (row < n && column < n) c[row * n + column] = sums[i][j];
        }
}

void multiply(int n, const double *a, const double *b, double *c) {
    size_t count = (size_t)n * n, bytes = count * sizeof(double);
    double *d_a;
    check(cudaMalloc(&d_a, 3 * bytes));
    double *d_b = d_a + count, *d_c = d_b + count;
    check(cudaMemcpy(d_a, a, bytes, cudaMemcpyHostToDevice));
    check(cudaMemcpy(d_b, b, bytes, cudaMemcpyHostToDevice));
    int tiles = (n + TILE - 1) / TILE;
    multiply_tiles<<<dim3(tiles, tiles), dim3(SIDE, SIDE)>>>(n, d_a, d_b, d_c);
    check(cudaGetLastError());
    check(cudaMemcpy(c, d_c, bytes, cudaMemcpyDeviceToHost));
    check(cudaFree(d_a));
}
