#ifndef MULTIPLY_H
#define MULTIPLY_H

#ifdef __cplusplus
extern "C"
#endif
/* Sets c = a * b. Each matrix has n * n elements, row by row. */
void multiply(int n, const double *a, const double *b, double *c);

#endif
