#include "chores.h"

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
#pragma omp parallel reduction(+ : total)
    for (int i = 0; i < 50; i++) total += churn(10);
    answer(sum, start, total);
}
