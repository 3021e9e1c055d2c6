#include "chores.h"

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
    for (int step = 0; step < 50000; step++) {
#pragma omp parallel for reduction(+ : total) /* HERE */
        for (int i = 0; i < 16; i++) total += i * step;
    }
    answer(sum, start, total);
}
