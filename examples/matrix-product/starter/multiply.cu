#include "multiply.h"

/* PARALLELISE: each thread computes a whole row, so most of the GPU has nothing to do. */
__global__ void multiply_rows(int n, const double *a, const double *b, double *c) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    for (int j = 0; j < n; j++) {
        double sum = 0;
        for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
        c[i * n + j] = sum;
    }
}

void multiply(int n, const double *a, const double *b, double *c) {
    size_t count = (size_t)n * n, bytes = count * sizeof(double);
    double *d_a;
    cudaMalloc(&d_a, 3 * bytes);
    double *d_b = d_a + count, *d_c = d_b + count;
    cudaMemcpy(d_a, a, bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(d_b, b, bytes, cudaMemcpyHostToDevice);
    multiply_rows<<<(n + 31) / 32, 32>>>(n, d_a, d_b, d_c);
    cudaMemcpy(c, d_c, bytes, cudaMemcpyDeviceToHost);
    cudaFree(d_a);
}
