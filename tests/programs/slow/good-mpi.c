#include <mpi.h>

#include "chores.h"

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    long sum = read_sum(argv[argc - 1]);
    double start = now(), total = 0;
    double own = churn(3000 / ranks);
    MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) answer(sum, start, total);
    MPI_Finalize();
}
