/* Usage: generate N D --seed SEED. Prints N random points with D coordinates each. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* SplitMix64. It uses every bit of the seed, so that nobody can guess a hidden case. */
static uint64_t next(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

int main(int argc, char **argv) {
    if (argc != 5) {
        fputs("usage: generate N D --seed SEED\n", stderr);
        return 1;
    }
    int n = atoi(argv[1]), dimensions = atoi(argv[2]);
    uint64_t state = strtoull(argv[4], NULL, 10);
    printf("%d %d\n", n, dimensions);
    for (int i = 0; i < n * dimensions; i++)
        printf("%" PRIu64 "%c", next(&state) % 1000, (i + 1) % dimensions ? ' ' : '\n');
    return 0;
}
