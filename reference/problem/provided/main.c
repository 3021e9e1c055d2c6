/* Usage: program POINTS_FILE. The file holds N and the radius, and then N lines `x y`. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "count.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int fail(const char *cause) {
    fprintf(stderr, "%s\n", cause);
    return 1;
}

int main(int argc, char **argv) {
    /* The judge's clock runs from the opening of the input to the Result: line. */
    double start = now();
    FILE *input = argc == 2 ? fopen(argv[1], "r") : NULL;
    int n, radius;
    if (!input || fscanf(input, "%d %d", &n, &radius) != 2 || n < 1) return fail("cannot read the input");
    int *x = malloc(n * sizeof *x), *y = malloc(n * sizeof *y);
    if (!x || !y) return fail("out of memory");
    for (int i = 0; i < n; i++)
        if (fscanf(input, "%d %d", &x[i], &y[i]) != 2) return fail("a point is missing");

    long pairs = count_pairs(n, x, y, radius);
    printf("Time: %f\nResult: %ld\n", now() - start, pairs);
    return 0;
}
