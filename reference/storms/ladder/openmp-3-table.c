// cc -O3 -march=native -ffp-contract=off -fopenmp openmp-3-table.c -o storms -lm
//
// Rung 3: look the weights up in a table.
// Rung 2 computes a square root and a division for every particle and cell, one at a time. But the
// weight 1 / sqrt(distance) depends only on the offset between the two. In a table by offset,
// neighbouring cells use neighbouring entries, so the compiler turns the loop into vector
// multiplications and additions. The last bit of a share may change, which the tolerance allows.
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TILE 2048          // cells that are updated together: 8 KiB, well inside the L1 cache
#define MAX_REACH 4000000  // keeps the table under 32 MB; larger offsets are computed

typedef struct {
    int position;
    float amplitude;  // energy * 1000 / size
} Particle;

typedef struct {
    int count;
    Particle *particles;
} Storm;

typedef struct {
    float value;
    int position;
} Peak;

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(2);
}

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) fail("calloc", "out of memory");
    return memory;
}

static float weight(long long offset) { return 1 / sqrtf((float)(llabs(offset) + 1)); }

// weights[offset] is weight(offset), for offsets from -reach to reach.
static float *weights;
static int reach;

static void fill_table(int size) {
    reach = size < MAX_REACH ? size : MAX_REACH;
    weights = (float *)zeroed(2 * reach + 1, sizeof(float)) + reach;
#pragma omp parallel for
    for (int offset = 0; offset <= reach; offset++)
        weights[offset] = weights[-offset] = weight(offset);
}

static int in_table(long long offset, int count) {
    return offset >= -reach && offset + count <= reach;
}

// Adds a particle to `count` cells. The first one lies `offset` cells to the right of the particle.
static void add_particle(float *restrict cells, int count, long long offset, float amplitude) {
    if (in_table(offset, count))
        for (int k = 0; k < count; k++) cells[k] += amplitude * weights[offset + k];
    else
        for (int k = 0; k < count; k++) cells[k] += amplitude * weight(offset + k);
}

static void strike_tile(float *cells, int count, long long first, Storm storm) {
    for (int p = 0; p < storm.count; p++) {
        Particle particle = storm.particles[p];
        add_particle(cells, count, first - particle.position, particle.amplitude);
    }
}

static void strike(float *layer, int size, Storm storm) {
    // The same number of tiles for every thread, so that all finish together.
    int threads = omp_get_max_threads(), tiles = (size / TILE / threads + 1) * threads;
#pragma omp parallel for schedule(dynamic)
    for (long long tile = 0; tile < tiles; tile++) {
        int first = size * tile / tiles, count = size * (tile + 1) / tiles - first;
        _Alignas(64) float cells[TILE];  // a private copy shares no cache line with another thread
        memcpy(cells, layer + first, count * sizeof(float));
        strike_tile(cells, count, first, storm);
        memcpy(layer + first, cells, count * sizeof(float));
    }
}

static void relax(const float *old, float *layer, int size) {
    layer[0] = old[0];
    layer[size - 1] = old[size - 1];
#pragma omp parallel for
    for (int k = 1; k < size - 1; k++) layer[k] = (old[k - 1] + old[k] + old[k + 1]) / 3;
}

static Peak higher(Peak a, Peak b) {
    return a.value > b.value || (a.value == b.value && a.position < b.position) ? a : b;
}

// Each thread finds its own highest peak, starting from zeros, and OpenMP combines them.
#pragma omp declare reduction(highest : Peak : omp_out = higher(omp_out, omp_in))

static Peak find_peak(const float *layer, int size) {
    Peak best = {0, 0};
#pragma omp parallel for reduction(highest : best)
    for (int k = 1; k < size - 1; k++)
        if (layer[k] > best.value && layer[k] > layer[k - 1] && layer[k] > layer[k + 1])
            best = (Peak){layer[k], k};
    return best;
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
    Storm *storms = zeroed(storm_count, sizeof(Storm));
    Peak *peaks = zeroed(storm_count, sizeof(Peak));
#pragma omp parallel for
    for (int s = 0; s < storm_count; s++) storms[s] = read_storm(argv[s + 2], size);

    double start = omp_get_wtime();
    fill_table(size);
    float *layer = zeroed(size, sizeof(float)), *spare = zeroed(size, sizeof(float));
    for (int s = 0; s < storm_count; s++) {
        strike(layer, size, storms[s]);
        float *old = layer;
        layer = spare, spare = old;
        relax(old, layer, size);
        peaks[s] = find_peak(layer, size);
    }

    printf("\nTime: %f\nResult:", omp_get_wtime() - start);
    for (int s = 0; s < storm_count; s++) printf(" %d %f", peaks[s].position, peaks[s].value);
    printf("\n");
}
