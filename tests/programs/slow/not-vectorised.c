#include "chores.h"

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : total)
    for (int i = 0; i < 100; i++) {
        float cells[2048] = {0}, dot = 0;
        cells[i] = (float)sum;
        for (int round = 0; round < 1500; round++) {
            for (int k = 0; k < 2048; k++) { /* HERE */
                dot = dot * 0.5f + cells[k];
            }
        }
        total += dot;
    }
    answer(sum, start, total);
}
