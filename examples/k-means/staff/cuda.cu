/* One thread for each point, which it keeps in registers. All rounds run on the GPU, with no copy between them. */
#include <limits.h>

#include "points.h"

constexpr int BLOCK = 128, MAX_DIMENSIONS = 32;

static void check(cudaError_t status) { need(status == cudaSuccess, cudaGetErrorString(status)); }

__global__ void assign(Task task, const int *centres, int *clusters, int *sums, int *counts) {
    int i = blockIdx.x * BLOCK + threadIdx.x, dimensions = task.dimensions;
    if (i >= task.n) return;
    /* Loops of a fixed length can be unrolled, which an array needs to stay in registers. */
    int point[MAX_DIMENSIONS], best = 0, least = INT_MAX;
    for (int d = 0; d < MAX_DIMENSIONS; d++) point[d] = d < dimensions ? task.points[i * dimensions + d] : 0;
    for (int cluster = 0; cluster < task.k; cluster++) {
        int distance = 0;
        for (int d = 0; d < MAX_DIMENSIONS; d++) {
            int difference = d < dimensions ? point[d] - centres[cluster * dimensions + d] : 0;
            distance += difference * difference;
        }
        if (distance < least) best = cluster, least = distance;
    }
    clusters[i] = best;
    atomicAdd(&counts[best], 1);
    for (int d = 0; d < MAX_DIMENSIONS; d++)
        if (d < dimensions) atomicAdd(&sums[best * dimensions + d], point[d]);
}

__global__ void move_centres(int size, int dimensions, const int *sums, const int *counts, int *centres) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < size && counts[i / dimensions] > 0) centres[i] = sums[i] / counts[i / dimensions];
}

int main(int argc, char **argv) {
    Task task = read_task(argc, argv), d_task = task;
    need(task.dimensions <= MAX_DIMENSIONS, "too many dimensions");
    size_t values = (size_t)task.n * task.dimensions;
    int size = task.k * task.dimensions, *clusters = zeros(task.n);
    check(cudaMalloc(&d_task.points, (values + task.n + 2 * size + task.k) * sizeof(int)));
    int *d_clusters = d_task.points + values, *d_centres = d_clusters + task.n;
    int *d_sums = d_centres + size, *d_counts = d_sums + size;
    check(cudaMemcpy(d_task.points, task.points, values * sizeof(int), cudaMemcpyHostToDevice));
    check(cudaMemcpy(d_centres, task.points, size * sizeof(int), cudaMemcpyHostToDevice));
    for (int round = 0; round < task.rounds; round++) {
        check(cudaMemsetAsync(d_sums, 0, (size + task.k) * sizeof(int)));
        assign<<<(task.n + BLOCK - 1) / BLOCK, BLOCK>>>(d_task, d_centres, d_clusters, d_sums, d_counts);
        move_centres<<<(size + BLOCK - 1) / BLOCK, BLOCK>>>(size, task.dimensions, d_sums, d_counts, d_centres);
    }
    check(cudaGetLastError());
    check(cudaMemcpy(clusters, d_clusters, task.n * sizeof(int), cudaMemcpyDeviceToHost));
    write_clusters(&task, clusters);
    return 0;
}
