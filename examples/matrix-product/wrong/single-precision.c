/* Too few digits: a float cannot hold these products. */
#include "multiply.h"

void multiply(int n, const double *a, const double *b, double *c) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) c[i * n + j] = 0;
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++) c[i * n + j] += (float)(a[i * n + k] * b[k * n + j]);
    }
}
