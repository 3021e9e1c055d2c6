/* Usage: generate N --seed SEED. Prints N random points. */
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
    if (argc != 4) {
        fputs("usage: generate N --seed SEED\n", stderr);
        return 1;
    }
    int n = atoi(argv[1]);
    uint64_t state = strtoull(argv[3], NULL, 10);
    printf("%d 4000\n", n);
    for (int i = 0; i < 2 * n; i++) printf("%" PRIu64 "%c", next(&state) % 10000, i % 2 ? '\n' : ' ');
    return 0;
}
