#include "chores.h"

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : total) num_threads(2)
    for (int i = 0; i < 200; i++) total += churn(15);
    answer(sum, start, total);
}
