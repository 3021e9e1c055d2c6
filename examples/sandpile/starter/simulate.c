/* A correct sequential simulation. The rules are in statement.md. */
#include <stdlib.h>
#include <string.h>

#include "sandpile.h"

/* ==== PARALLELISE FROM HERE ==== */

long long simulate(int size, int steps, unsigned char *heights) {
    size_t cells = (size_t)size * (size_t)size;
    unsigned char *old = (unsigned char *)malloc(cells);
    if (!old) abort();
    long long topplings = 0;
    for (int step = 0; step < steps; step++) {
        memcpy(old, heights, cells);
        for (int row = 0; row < size; row++) {
            for (int column = 0; column < size; column++) {
                int cell = row * size + column;
                if (old[cell] < 4) continue;
                topplings++;
                heights[cell] -= 4;
                if (row > 0) heights[cell - size]++;
                if (row < size - 1) heights[cell + size]++;
                if (column > 0) heights[cell - 1]++;
                if (column < size - 1) heights[cell + 1]++;
            }
        }
    }
    free(old);
    return topplings;
}

/* ==== PARALLELISE UP TO HERE ==== */
