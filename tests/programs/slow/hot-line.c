#include <math.h>

#include "chores.h"

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
#pragma omp parallel for schedule(dynamic, 10000) reduction(+ : total)
    for (int i = 0; i < 12000000; i++) {
        double x = i;
        total += pow(x, 1.7); /* HERE */
    }
    answer(sum, start, total);
}
