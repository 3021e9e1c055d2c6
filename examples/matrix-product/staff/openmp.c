/* Each thread takes a band of COLUMNS columns of C. It copies that band of B into a buffer that stays in
 * its cache, and keeps ROWS x COLUMNS sums in vector registers. */
#include <stdlib.h>

#include "multiply.h"

enum { ROWS = 4, COLUMNS = 8 };
typedef double Band __attribute__((vector_size(COLUMNS * sizeof(double))));

static int min(int one, int other) { return one < other ? one : other; }

void multiply(int n, const double *a, const double *b, double *c) {
#pragma omp parallel
    {
        Band *band = aligned_alloc(sizeof *band, n * sizeof *band);
        if (!band) abort();
#pragma omp for schedule(static)
        for (int left = 0; left < n; left += COLUMNS) {
            /* At the edges, the last row or column is computed again and not stored. */
            for (int k = 0; k < n; k++)
                for (int j = 0; j < COLUMNS; j++) band[k][j] = b[k * n + min(left + j, n - 1)];
            for (int top = 0; top < n; top += ROWS) {
                Band sums[ROWS] = {0};
                for (int k = 0; k < n; k++)
                    for (int i = 0; i < ROWS; i++) sums[i] += a[min(top + i, n - 1) * n + k] * band[k];
                for (int i = 0; i < min(ROWS, n - top); i++)
                    for (int j = 0; j < min(COLUMNS, n - left); j++) c[(top + i) * n + left + j] = sums[i][j];
            }
        }
        free(band);
    }
}
