#include "chores.h"

int main(int argc, char **argv) {
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
    answer(sum, start, total);
}
