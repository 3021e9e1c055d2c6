#include <omp.h>

#include "chores.h"

static _Alignas(64) volatile unsigned counts[4096];

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
#pragma omp parallel reduction(+ : total)
    {
        volatile unsigned *own = &counts[omp_get_thread_num()];
        int share = 8000000 / omp_get_num_threads();
        for (int i = 0; i < share; i++) __atomic_fetch_add(own, 1, __ATOMIC_RELAXED); /* HERE */
        total += *own;
    }
    answer(sum, start, total);
}
