// A student's CUDA storms: one thread per cell. Like many, it reads its files before any CUDA call.
// With FAULT 1 it writes past its layer; with FAULT 2 it races in shared memory. Neither fault
// changes the answer, so only a sanitizer sees them.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void strike(float *layer, int size, const int2 *particles, int count) {
    int k = blockIdx.x * blockDim.x + threadIdx.x;
#if FAULT == 1
    if (k == 0) layer[size] = 0;
#elif FAULT == 2
    __shared__ volatile int last;
    last = k;
    if (last < 0) return;
#endif
    if (k >= size) return;
    float cell = layer[k];
    for (int p = 0; p < count; p++)
        cell += particles[p].y * 1000.0f / size * rsqrtf(abs(particles[p].x - k) + 1);
    layer[k] = cell;
}

int main(int argc, char **argv) {
    int size = atoi(argv[1]);
    std::vector<std::vector<int2>> storms;
    for (int i = 2; i < argc; i++) {
        FILE *file = fopen(argv[i], "r");
        int count;
        if (!file || fscanf(file, "%d", &count) != 1) return 2;
        storms.emplace_back(count);
        for (int2 &particle : storms.back())
            if (fscanf(file, "%d %d", &particle.x, &particle.y) != 2) return 2;
    }

    auto start = std::chrono::steady_clock::now();
    std::vector<float> layer(size), old;
    float *on_gpu;
    int2 *particles;
    if (cudaMalloc(&on_gpu, size * sizeof(float)) != cudaSuccess) return 3;
    printf("Result:");
    for (auto &storm : storms) {
        cudaMalloc(&particles, (storm.size() + 1) * sizeof(int2));
        cudaMemcpy(particles, storm.data(), storm.size() * sizeof(int2), cudaMemcpyDefault);
        cudaMemcpy(on_gpu, layer.data(), size * sizeof(float), cudaMemcpyDefault);
        strike<<<(size + 127) / 128, 128>>>(on_gpu, size, particles, storm.size());
        cudaMemcpy(layer.data(), on_gpu, size * sizeof(float), cudaMemcpyDefault);
        old = layer;
        for (int k = 1; k < size - 1; k++) layer[k] = (old[k - 1] + old[k] + old[k + 1]) / 3;
        int position = 0;
        float best = 0;
        for (int k = 1; k < size - 1; k++)
            if (layer[k] > layer[k - 1] && layer[k] > layer[k + 1] && layer[k] > best)
                position = k, best = layer[k];
        printf(" %d %f", position, best);
    }
    std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    printf("\nTime: %f\n", took.count());
}
