#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    srand((unsigned)atoi(argv[argc - 1]));
    for (int count = atoi(argv[1]); count > 0; count--) printf("%d\n", rand() % 1000);
}
