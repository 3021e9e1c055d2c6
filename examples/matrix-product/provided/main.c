/* Usage: program N SEED */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "multiply.h"
#include "podium.h"

/* The last step of SplitMix64: every bit of the result depends on every bit of z. */
static uint64_t mix(uint64_t z) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* A plain sum of the elements would not do, because it follows from A and B in N^2 steps. */
static uint64_t hash(const double *matrix, size_t count) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        double value = matrix[i] + 0.0; /* -0.0 becomes 0.0 */
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        sum += mix(bits + i);
    }
    return sum;
}

int main(int argc, char **argv) {
    int n = argc == 3 ? atoi(argv[1]) : 0;
    if (n < 1 || n > 4096) {
        fputs("usage: program N SEED, with N from 1 to 4096\n", stderr);
        return 1;
    }
    size_t count = (size_t)n * n;
    double *a = malloc(3 * count * sizeof *a);
    if (!a) {
        fputs("out of memory\n", stderr);
        return 1;
    }
    double *b = a + count, *c = b + count;
    uint64_t seed = mix(strtoull(argv[2], NULL, 10));
    for (size_t i = 0; i < 2 * count; i++) a[i] = (int)(mix(seed + i) >> 43) - (1 << 20) + 1;
    for (size_t i = 0; i < count; i++) c[i] = NAN;

    podium_start();
    double start = now();
    multiply(n, a, b, c);
    uint64_t answer = hash(c, count);
    printf("Time: %f\nResult: %016" PRIx64 "\n", now() - start, answer);
    return 0;
}
