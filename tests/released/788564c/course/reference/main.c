#include <stdio.h>

#include "add.h"

int main(int argc, char **argv) {
    int a, b;
    if (argc != 2 || fscanf(fopen(argv[1], "r"), "%d %d", &a, &b) != 2) return 1;
    printf("Time: 0\nResult: %d\n", ADD(a, b));
}
