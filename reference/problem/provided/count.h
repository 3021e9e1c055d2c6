#ifndef COUNT_H
#define COUNT_H

#ifdef __cplusplus
extern "C"
#endif
/* The number of pairs among the n points (x[i], y[i]) that are at most `radius` apart. */
long count_pairs(int n, const int *x, const int *y, int radius);

#endif
