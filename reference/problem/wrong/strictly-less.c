/* Misses the pairs that are exactly the radius apart. `podium problem check` expects it to fail. */
#include "count.h"

long count_pairs(int n, const int *x, const int *y, int radius) {
    long pairs = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++) {
            int dx = x[i] - x[j], dy = y[i] - y[j];
            pairs += dx * dx + dy * dy < radius * radius;
        }
    return pairs;
}
