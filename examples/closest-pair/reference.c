/* Closest pair by trying every pair. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int solve(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    int count;
    if (!file || fscanf(file, "%d", &count) != 1) return 2;
    long long *x = (long long *)malloc(2 * count * sizeof *x), *y = x + count;
    for (int i = 0; i < count; i++)
        if (fscanf(file, "%lld %lld", &x[i], &y[i]) != 2) return 2;

    struct timespec start, end;
    timespec_get(&start, TIME_UTC);
    /* ==== PARALLELISE FROM HERE ==== */
    long long best = -1;
    int first = 0, second = 0;
    for (int i = 0; i < count; i++) {
        for (int j = i + 1; j < count; j++) {
            long long squared = (x[i] - x[j]) * (x[i] - x[j]) + (y[i] - y[j]) * (y[i] - y[j]);
            if (best < 0 || squared < best) best = squared, first = i, second = j;
        }
    }
    /* ==== PARALLELISE UP TO HERE ==== */
    timespec_get(&end, TIME_UTC);
    printf("Time: %f\n", (end.tv_sec - start.tv_sec) + 1e-9 * (end.tv_nsec - start.tv_nsec));
    printf("Result: %d %d %lld\n", first, second, best);
    return 0;
}

int main(int argc, char **argv) { return solve(argc, argv); }
