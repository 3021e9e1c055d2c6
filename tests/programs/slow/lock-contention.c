#include "chores.h"

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 2000; i++) {
#pragma omp critical /* HERE */
        total += churn(1);
    }
    answer(sum, start, total);
}
