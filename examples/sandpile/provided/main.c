/* Generates the grid, times simulate(), and prints the answer. The judge uses its own copy of this file.
 * Usage: PROGRAM SIZE STEPS SEED */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "sandpile.h"

/* The problem's settings make the first call of this function the start of the judge's clock. */
static double wall_time(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 4 || atoi(argv[1]) < 1 || atoi(argv[1]) > 40000) {
        fprintf(stderr, "usage: %s SIZE STEPS SEED, with a SIZE from 1 to 40000\n", argv[0]);
        return 2;
    }
    int size = atoi(argv[1]), steps = atoi(argv[2]), cells = size * size;
    uint64_t state = strtoull(argv[3], NULL, 10);
    unsigned char *heights = (unsigned char *)malloc((size_t)cells);
    if (!heights) return 2;
    for (int cell = 0; cell < cells; cell++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        heights[cell] = (unsigned char)(state >> 61);
    }

    double start = wall_time();
    long long topplings = simulate(size, steps, heights), grains = 0;
    uint64_t checksum = 0;
    for (int cell = 0; cell < cells; cell++) {
        grains += heights[cell];
        checksum += (uint64_t)heights[cell] * (uint32_t)(cell + 1);
    }
    printf("Time: %f\n", wall_time() - start);
    printf("Result: %lld, %lld, %llu\n", topplings, grains, (unsigned long long)checksum);
    free(heights);
    return 0;
}
