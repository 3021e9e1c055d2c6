/* Wrong: a cell sees the grains that its neighbours have dropped in the same step. */
#include "sandpile.h"

long long simulate(int size, int steps, unsigned char *heights) {
    long long topplings = 0;
    for (int step = 0; step < steps; step++) {
        for (int cell = 0; cell < size * size; cell++) {
            int row = cell / size, column = cell % size;
            if (heights[cell] < 4) continue;
            topplings++;
            heights[cell] -= 4;
            if (row > 0) heights[cell - size]++;
            if (row < size - 1) heights[cell + size]++;
            if (column > 0) heights[cell - 1]++;
            if (column < size - 1) heights[cell + 1]++;
        }
    }
    return topplings;
}
