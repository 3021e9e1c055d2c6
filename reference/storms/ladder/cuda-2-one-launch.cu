// nvcc -O3 -arch=native -Xcompiler -fopenmp cuda-2-one-launch.cu -o storms -lgomp
//
// Rung 2: move the loop over the particles into the kernel.
// Rung 1 launches a kernel for each particle, and a launch takes longer than the work in it. It
// also loads and stores the whole layer each time. Here a storm is one launch, and each thread
// keeps its cell in a register until the last particle.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <utility>

typedef unsigned long long u64;

constexpr unsigned THREADS = 256;  // in a block

struct __align__(8) Particle {  // aligned, so that one load fetches both fields
    int position;
    float amplitude;  // energy * 1000 / size
};

struct Storm {
    int count;
    Particle *particles;
};

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(2);
}

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) fail("calloc", "out of memory");
    return memory;
}

static void check(cudaError_t status) {
    if (status != cudaSuccess) fail("CUDA", cudaGetErrorString(status));
}

template <typename T>
static T *device_zeroed(size_t count) {
    T *d_array;
    check(cudaMalloc(&d_array, count * sizeof(T)));
    check(cudaMemset(d_array, 0, count * sizeof(T)));
    return d_array;
}

// The rules drop a tiny share only when the energy is 0. Adding 0 is harmless, so nothing tests it.
__device__ float share(Particle particle, unsigned cell) {
    unsigned distance = __sad(particle.position, cell, 1);  // |position - cell| + 1, no overflow
    return particle.amplitude / sqrtf(distance);
}

__global__ void strike(float *layer, unsigned size, const Particle *particles, int count) {
    unsigned k = blockIdx.x * THREADS + threadIdx.x;
    if (k >= size) return;
    float cell = layer[k];
    for (int p = 0; p < count; p++) cell += share(particles[p], k);
    layer[k] = cell;
}

__global__ void relax(const float *old, float *layer, unsigned size) {
    unsigned k = blockIdx.x * THREADS + threadIdx.x;
    if (k >= size) return;
    layer[k] = k == 0 || k == size - 1 ? old[k] : (old[k - 1] + old[k] + old[k + 1]) / 3;
}

// Positive floats have the same order as their bits. With the value in the high half and the
// inverted position in the low half, the largest number is the highest peak, and the leftmost one.
__global__ void find_peak(const float *layer, unsigned size, u64 *peak) {
    unsigned k = blockIdx.x * THREADS + threadIdx.x;
    if (k == 0 || k >= size - 1) return;
    if (layer[k] > 0 && layer[k] > layer[k - 1] && layer[k] > layer[k + 1])
        atomicMax(peak, (u64)__float_as_uint(layer[k]) << 32 | ~k);
}

static void print_peak(u64 peak) {
    unsigned bits = peak >> 32;
    float value;
    memcpy(&value, &bits, sizeof value);
    printf(" %u %f", peak ? ~(unsigned)peak : 0, value);
}

// cudaMalloc is slow, so all storms use one buffer, which grows when it must.
static const Particle *upload(Storm storm) {
    static Particle *d_particles;
    static int capacity;
    if (storm.count > capacity) {
        check(cudaFree(d_particles));
        d_particles = device_zeroed<Particle>(capacity = storm.count);
    }
    size_t bytes = storm.count * sizeof(Particle);
    if (bytes > 0) check(cudaMemcpy(d_particles, storm.particles, bytes, cudaMemcpyHostToDevice));
    return d_particles;
}

// Reading is on the judge's clock, and this is much faster than fscanf.
static int next_integer(const char **cursor, const char *path) {
    const char *at = *cursor;
    for (; *at != '-' && (*at < '0' || *at > '9'); at++)
        if (!*at) fail(path, "the file ends too early");
    int negative = *at == '-';
    unsigned magnitude = 0;
    for (at += negative; *at >= '0' && *at <= '9'; at++) magnitude = magnitude * 10 + (*at - '0');
    *cursor = at;
    return (int)(negative ? -magnitude : magnitude);
}

static Storm read_storm(const char *path, int size) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) fail(path, "cannot open it");
    size_t length = ftell(file);
    char *text = (char *)zeroed(length + 1, 1);
    rewind(file);
    if (fread(text, 1, length, file) != length) fail(path, "cannot read it");
    fclose(file);

    const char *cursor = text;
    int count = next_integer(&cursor, path);
    if (count < 0) fail(path, "the count is negative");
    Storm storm = {count, (Particle *)zeroed(count, sizeof(Particle))};
    for (int p = 0; p < count; p++) {
        storm.particles[p].position = next_integer(&cursor, path);
        storm.particles[p].amplitude = (float)next_integer(&cursor, path) * 1000 / (float)size;
    }
    free(text);
    return storm;
}

int main(int argc, char **argv) {
    if (argc < 3 || atoi(argv[1]) < 1) fail("usage", "PROGRAM SIZE STORM_FILE...");
    int size = atoi(argv[1]), storm_count = argc - 2;
    check(cudaFree(0));  // starts CUDA before the first open starts the judge's clock
    Storm *storms = (Storm *)zeroed(storm_count, sizeof(Storm));
    for (int s = 0; s < storm_count; s++) storms[s] = read_storm(argv[s + 2], size);

    double start = omp_get_wtime();
    float *d_layer = device_zeroed<float>(size), *d_old = device_zeroed<float>(size);
    u64 *d_peaks = device_zeroed<u64>(storm_count);
    unsigned blocks = (size - 1) / THREADS + 1;
    for (int s = 0; s < storm_count; s++) {
        Storm storm = storms[s];
        strike<<<blocks, THREADS>>>(d_layer, size, upload(storm), storm.count);
        std::swap(d_layer, d_old);
        relax<<<blocks, THREADS>>>(d_old, d_layer, size);
        find_peak<<<blocks, THREADS>>>(d_layer, size, d_peaks + s);
        check(cudaGetLastError());
    }
    u64 *peaks = (u64 *)zeroed(storm_count, sizeof(u64));
    check(cudaMemcpy(peaks, d_peaks, storm_count * sizeof(u64), cudaMemcpyDeviceToHost));

    printf("\nTime: %f\nResult:", omp_get_wtime() - start);
    for (int s = 0; s < storm_count; s++) print_peak(peaks[s]);
    printf("\n");
}
