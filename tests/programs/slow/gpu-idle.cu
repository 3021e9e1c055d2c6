#include "chores.h"

__global__ void stir(float *cells, int size, int rounds) {
    for (int k = blockIdx.x * blockDim.x + threadIdx.x; k < size; k += gridDim.x * blockDim.x) {
        float value = cells[k];
        for (int round = 0; round < rounds; round++) value = value * 0.5f + 1;
        cells[k] = value;
    }
}

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
    const int size = 1 << 22;
    float *d_cells, first;
    cudaMalloc(&d_cells, size * sizeof(float));
    cudaMemset(d_cells, 0, size * sizeof(float));
    for (int step = 0; step < 5; step++) {
        stir<<<size / 256, 256>>>(d_cells, size, 4000);
        for (int i = 0; i < 20000000; i++) total = total * 0.5 + i; /* HERE */
    }
    cudaMemcpy(&first, d_cells, sizeof first, cudaMemcpyDeviceToHost);
    total += first;
    answer(sum, start, total);
}
