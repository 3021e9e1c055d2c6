/* A student's answer: sort by x, and stop looking once x alone is too far. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
    long long x, y;
    int number;
} Point;

static int by_x(const void *a, const void *b) {
    return (int)(((const Point *)a)->x - ((const Point *)b)->x);
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    int count;
    if (!file || fscanf(file, "%d", &count) != 1) return 2;
    Point *points = malloc(count * sizeof *points);
    for (int i = 0; i < count; i++) {
        points[i].number = i;
        if (fscanf(file, "%lld %lld", &points[i].x, &points[i].y) != 2) return 2;
    }

    clock_t start = clock();
    qsort(points, count, sizeof *points, by_x);
    long long best = 1LL << 62;
    int first = 0, second = 0;
    for (int i = count - 1; i > 0; i--) {
        for (int j = i - 1; j >= 0; j--) {
            long long dx = points[i].x - points[j].x, dy = points[i].y - points[j].y;
            if (dx * dx >= best) break;
            if (dx * dx + dy * dy < best)
                best = dx * dx + dy * dy, first = points[i].number, second = points[j].number;
        }
    }
    printf("Time: %f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
    printf("Result: %d %d %lld\n", first, second, best);
}
