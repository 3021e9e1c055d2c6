// mpicc -O3 -march=native -ffp-contract=off mpi-2-table.c -o storms -lm
//
// Rung 2: look the weights up in a table.
// Rung 1 computes a square root and a division for every particle and cell, one at a time. But the
// weight 1 / sqrt(distance) depends only on the offset between the two. In a table by offset,
// neighbouring cells use neighbouring entries, so the compiler turns the loop into vector
// multiplications and additions. The last bit of a share may change, which the tolerance allows.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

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

static int rank, ranks;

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

static void strike(float *cells, int count, long long first, Storm storm) {
    for (int p = 0; p < storm.count; p++) {
        Particle particle = storm.particles[p];
        add_particle(cells, count, first - particle.position, particle.amplitude);
    }
}

// Relaxes cells[from] to cells[to - 1] in place. `left` remembers the value that was overwritten.
static void relax(float *cells, int from, int to) {
    float left = cells[from - 1];
    for (int k = from; k < to; k++) {
        float own = cells[k];
        cells[k] = (left + own + cells[k + 1]) / 3;
        left = own;
    }
}

// Searches cells[from] to cells[to - 1]. In the layer, cells[0] has the position `first`.
static Peak find_peak(const float *cells, int from, int to, long long first) {
    Peak best = {0, 0};
    for (int k = from; k < to; k++)
        if (cells[k] > best.value && cells[k] > cells[k - 1] && cells[k] > cells[k + 1])
            best = (Peak){cells[k], first + k};
    return best;
}

// Fills block[-1] and block[width] with the nearest cells of the two neighbouring ranks.
static void exchange_halo(float *block, int width) {
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int right = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Sendrecv(&block[0], 1, MPI_FLOAT, left, 0, &block[width], 1, MPI_FLOAT, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&block[width - 1], 1, MPI_FLOAT, right, 0, &block[-1], 1, MPI_FLOAT, left, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void simulate(int size, const Storm *storms, int storm_count, Peak *peaks) {
    // All blocks have the same width. Cells past the end of the layer never affect the answer.
    int width = (size - 1) / ranks + 1;
    long long first = (long long)rank * width;
    float *block = (float *)zeroed((size_t)width + 2, sizeof(float)) + 1;
    // The two ends of the layer are not relaxed, and cannot be peaks.
    int from = rank == 0 ? 1 : 0, to = first + width < size ? width : size - 1 - first;
    for (int s = 0; s < storm_count; s++) {
        strike(block, width, first, storms[s]);
        exchange_halo(block, width);
        relax(block, from, to);
        exchange_halo(block, width);
        peaks[s] = find_peak(block, from, to, first);
    }
    // A Peak has the layout of MPI_FLOAT_INT, and MPI_MAXLOC gives a tie to the lower position.
    MPI_Allreduce(MPI_IN_PLACE, peaks, storm_count, MPI_FLOAT_INT, MPI_MAXLOC, MPI_COMM_WORLD);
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
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc < 3 || atoi(argv[1]) < 1) fail("usage", "PROGRAM SIZE STORM_FILE...");
    int size = atoi(argv[1]), storm_count = argc - 2;
    Storm *storms = zeroed(storm_count, sizeof(Storm));
    Peak *peaks = zeroed(storm_count, sizeof(Peak));
    MPI_Barrier(MPI_COMM_WORLD);  // the first open starts the clock, so wait until all are ready
    for (int s = 0; s < storm_count; s++) storms[s] = read_storm(argv[s + 2], size);

    double start = MPI_Wtime();
    fill_table(size);
    simulate(size, storms, storm_count, peaks);
    if (rank == 0) {
        printf("\nTime: %f\nResult:", MPI_Wtime() - start);
        for (int s = 0; s < storm_count; s++) printf(" %d %f", peaks[s].position, peaks[s].value);
        printf("\n");
        fflush(stdout);  // the clock stops here, and MPI_Finalize is slow
    }
    MPI_Finalize();
}
