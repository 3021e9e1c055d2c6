/* The answer is the sum of the input's digits. A program's real work is whatever it times. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static inline long read_sum(const char *path) {
    static char text[1 << 20];
    long sum = 0;
    for (size_t size = fread(text, 1, sizeof text, fopen(path, "r")); size > 0; size--)
        sum += text[size - 1] >= '0' ? text[size - 1] - '0' : 0;
    return sum;
}

static inline void answer(long sum, double start, double by_product) {
    printf("%g\nTime: %f\nResult: %ld\n", by_product, now() - start, sum);
    fflush(stdout);
}

/* About a tenth of a millisecond of vector arithmetic for each piece. */
__attribute__((noinline, unused)) static unsigned churn(int pieces) {
    unsigned cells[2048], sum = 0;
    for (unsigned k = 0; k < 2048; k++) cells[k] = k;
    for (int round = 0; round < 500 * pieces; round++) {
        for (int k = 0; k < 2048; k++) cells[k] = cells[k] * 69069 + (cells[k] >> 7);
        __asm__ volatile("" : : "r"(cells) : "memory");
    }
    for (int k = 0; k < 2048; k++) sum += cells[k];
    return sum;
}
