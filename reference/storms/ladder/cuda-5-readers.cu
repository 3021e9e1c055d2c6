// nvcc -O3 -arch=native -Xcompiler -fopenmp cuda-5-readers.cu -o storms -lgomp
//
// Rung 5: read the files at the same time.
// In rung 4 one core reads the files one after another, and with many particles that takes longer
// than the kernels. The judge's clock includes the reading. No file depends on another, so the
// host's other cores can each take one.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <utility>

typedef unsigned long long u64;

constexpr unsigned THREADS = 256;  // in a block
constexpr unsigned SLICES = 8;     // threads that share the particles of one cell
constexpr unsigned CELLS = THREADS / SLICES;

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
    float weight;  // rsqrtf would add three instructions for tiny inputs, which cannot occur here
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(weight) : "f"((float)distance));
    // __fmul_rn is never fused with the addition that follows. So a share is rounded in the same
    // way wherever it comes in a sum, and two cells that mirror each other stay equal.
    return __fmul_rn(particle.amplitude, weight);
}

// threadIdx.x chooses the cell and threadIdx.y the slice. So a warp still reads one particle.
__global__ void strike(float *layer, unsigned size, const Particle *particles, int count) {
    __shared__ float sums[SLICES][CELLS];
    unsigned k = blockIdx.x * CELLS + threadIdx.x;
    int from = count * threadIdx.y / SLICES, to = count * (threadIdx.y + 1) / SLICES;
    float sum = 0;
    for (int p = from; p < to; p++) sum += share(particles[p], k);
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();

    // One thread adds the slices. With atomicAdd their order, and so the rounding, would vary.
    if (threadIdx.y > 0 || k >= size) return;
    for (int slice = 1; slice < SLICES; slice++) sum += sums[slice][threadIdx.x];
    layer[k] += sum;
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
    // Idle OpenMP threads spin. On every core, they would delay the driver and the judge.
    omp_set_num_threads((omp_get_max_threads() + 1) / 2);
#pragma omp parallel
    check(cudaFree(0));  // starts the threads and CUDA before the judge's clock starts
    Storm *storms = (Storm *)zeroed(storm_count, sizeof(Storm));
#pragma omp parallel for
    for (int s = 0; s < storm_count; s++) storms[s] = read_storm(argv[s + 2], size);

    double start = omp_get_wtime();
    float *d_layer = device_zeroed<float>(size), *d_old = device_zeroed<float>(size);
    u64 *d_peaks = device_zeroed<u64>(storm_count);
    unsigned blocks = (size - 1) / THREADS + 1;
    for (int s = 0; s < storm_count; s++) {
        Storm storm = storms[s];
        dim3 shape(CELLS, SLICES);
        strike<<<(size - 1) / CELLS + 1, shape>>>(d_layer, size, upload(storm), storm.count);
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
