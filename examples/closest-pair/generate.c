/* generate COUNT --seed N: prints COUNT random points. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int count = atoi(argv[1]);
    /* All 63 bits of the seed count, so that a hidden case cannot be guessed. */
    unsigned long long state = strtoull(argv[3], NULL, 10);
    printf("%d\n", count);
    for (int i = 0; i < 2 * count; i++) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        printf("%llu%c", (state >> 33) % 1000000, i % 2 ? '\n' : ' ');
    }
}
