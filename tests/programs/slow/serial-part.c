#include "chores.h"

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
    total = churn(2000); /* HERE */
#pragma omp parallel for reduction(+ : total)
    for (int i = 0; i < 100; i++) total += churn(10);
    answer(sum, start, total);
}
