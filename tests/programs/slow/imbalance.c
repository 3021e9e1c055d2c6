#include "chores.h"

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
#pragma omp parallel for reduction(+ : total) /* HERE */
    for (int i = 0; i < 96; i++) total += churn(i < 72 ? 5 : 200);
    answer(sum, start, total);
}
