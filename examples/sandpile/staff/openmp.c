/* Each cell gathers grains from its neighbours, so no two threads write to one cell. A border of
 * empty cells removes the tests for the edge, and lets the compiler vectorise the inner loop. */
#include <stdlib.h>
#include <string.h>

#include "sandpile.h"

/* Heights stay below 8, so a height divided by 4 says whether the cell topples. */
static int advance_row(const unsigned char *old, unsigned char *restrict next, int size) {
    int topplings = 0, width = size + 2;
    for (int k = 0; k < size; k++) {
        topplings += old[k] / 4;
        next[k] = (unsigned char)(old[k] % 4 + old[k - 1] / 4 + old[k + 1] / 4 + old[k - width] / 4 + old[k + width] / 4);
    }
    return topplings;
}

long long simulate(int size, int steps, unsigned char *heights) {
    size_t width = (size_t)size + 2;
    unsigned char *grids[2] = {calloc(width, width), calloc(width, width)};
    if (!grids[0] || !grids[1]) abort();
    long long topplings = 0;
#pragma omp parallel reduction(+ : topplings)
    {
#pragma omp for schedule(static)
        for (int row = 0; row < size; row++) memcpy(grids[0] + (row + 1) * width + 1, heights + row * size, size);
        for (int step = 0; step < steps; step++) {
#pragma omp for schedule(static)
            for (int row = 0; row < size; row++) {
                size_t first = (row + 1) * width + 1;
                topplings += advance_row(grids[step % 2] + first, grids[1 - step % 2] + first, size);
            }
        }
#pragma omp for schedule(static)
        for (int row = 0; row < size; row++) memcpy(heights + row * size, grids[steps % 2] + (row + 1) * width + 1, size);
    }
    free(grids[0]);
    free(grids[1]);
    return topplings;
}
