#ifndef SANDPILE_H
#define SANDPILE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Advances the size x size grid of heights by `steps` steps, and returns the number of topplings. */
long long simulate(int size, int steps, unsigned char *heights);

#ifdef __cplusplus
}
#endif

#endif
