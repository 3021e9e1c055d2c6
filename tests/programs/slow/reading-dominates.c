#include <fcntl.h>
#include <unistd.h>

#include "chores.h"

int main(int argc, char **argv) {
    long sum = 0;
    char digit;
    for (int pass = 0; pass < 4; pass++) {
        int file = open(argv[argc - 1], O_RDONLY);
        while (read(file, &digit, 1) == 1) sum += pass == 0 && digit >= '0' ? digit - '0' : 0; /* HERE */
    }
    double start = now(), total = 0;
#pragma omp parallel for reduction(+ : total)
    for (int i = 0; i < 16; i++) total += churn(1);
    answer(sum, start, total);
}
