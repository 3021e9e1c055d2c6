/* Energy storms: a correct sequential program to start from. The rules are in statement.md.
 * Usage: PROGRAM SIZE STORM_FILE... */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
    int position, energy;
} Particle;

typedef struct {
    int count;
    Particle *particles;
} Storm;

typedef struct {
    int position;
    float value;
} Peak;

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(2);
}

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) fail("calloc", "out of memory");
    return memory;
}

/* ==== PARALLELISE FROM HERE ==== */

static void simulate(int size, const Storm *storms, int storm_count, Peak *peaks) {
    float *layer = (float *)zeroed(size, sizeof(float));
    float *old = (float *)zeroed(size, sizeof(float));
    float threshold = 0.001f / (float)size;

    for (int s = 0; s < storm_count; s++) {
        /* 1. Every particle adds energy to every cell. */
        for (int p = 0; p < storms[s].count; p++) {
            long long position = storms[s].particles[p].position;
            float energy = (float)storms[s].particles[p].energy * 1000;
            for (int k = 0; k < size; k++) {
                float share = energy / (float)size / sqrtf((float)(llabs(position - k) + 1));
                if (fabsf(share) >= threshold) layer[k] += share;
            }
        }

        /* 2. Each interior cell becomes the mean of three. */
        for (int k = 0; k < size; k++) old[k] = layer[k];
        for (int k = 1; k < size - 1; k++) layer[k] = (old[k - 1] + old[k] + old[k + 1]) / 3;

        /* 3. The highest positive cell that is above both neighbours. */
        Peak best = {0, 0.0f};
        for (int k = 1; k < size - 1; k++) {
            if (layer[k] > layer[k - 1] && layer[k] > layer[k + 1] && layer[k] > best.value) {
                best.position = k;
                best.value = layer[k];
            }
        }
        peaks[s] = best;
    }
    free(old);
    free(layer);
}

/* ==== PARALLELISE UP TO HERE ==== */

/* The judge's clock starts when the first file is opened, and this is much faster than fscanf. */
static int next_integer(const char **cursor, const char *path) {
    const char *at = *cursor;
    while (*at == ' ' || (*at >= '\t' && *at <= '\r')) at++;
    int negative = *at == '-';
    if (*at == '-' || *at == '+') at++;
    if (*at < '0' || *at > '9') fail(path, "expected an integer");
    unsigned magnitude = 0;
    while (*at >= '0' && *at <= '9') magnitude = magnitude * 10 + (unsigned)(*at++ - '0');
    *cursor = at;
    return (int)(negative ? 0u - magnitude : magnitude);
}

static Storm read_storm(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) fail(path, "cannot open it");
    size_t length = (size_t)ftell(file);
    char *text = (char *)zeroed(length + 1, 1);
    rewind(file);
    if (fread(text, 1, length, file) != length) fail(path, "cannot read it");
    fclose(file);

    const char *cursor = text;
    if (length >= 3 && text[0] == '\xEF') cursor += 3; /* a byte-order mark */
    Storm storm;
    storm.count = next_integer(&cursor, path);
    if (storm.count < 0) fail(path, "the count is negative");
    storm.particles = (Particle *)zeroed(storm.count, sizeof(Particle));
    for (int p = 0; p < storm.count; p++) {
        storm.particles[p].position = next_integer(&cursor, path);
        storm.particles[p].energy = next_integer(&cursor, path);
    }
    free(text);
    return storm;
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int solve(int argc, char **argv) {
    if (argc < 3 || atoi(argv[1]) < 1) fail("usage", "PROGRAM SIZE STORM_FILE...");
    int size = atoi(argv[1]), storm_count = argc - 2;
    Storm *storms = (Storm *)zeroed(storm_count, sizeof(Storm));
    Peak *peaks = (Peak *)zeroed(storm_count, sizeof(Peak));
    for (int s = 0; s < storm_count; s++) storms[s] = read_storm(argv[s + 2]);

    double start = now();
    simulate(size, storms, storm_count, peaks);
    printf("\nTime: %f\nResult:", now() - start);
    for (int s = 0; s < storm_count; s++) printf(" %d %f", peaks[s].position, peaks[s].value);
    printf("\n");
    fflush(stdout); /* the judge's clock stops here */

    for (int s = 0; s < storm_count; s++) free(storms[s].particles);
    free(storms);
    free(peaks);
    return 0;
}

int main(int argc, char **argv) { return solve(argc, argv); }
