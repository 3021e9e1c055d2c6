/* podium builds and runs this program to see whether a toolchain works. It is C, C++ and CUDA, and
   podium defines SELF_TEST_MPI above it for a toolchain with MPI. */
#include <stdio.h>
#ifdef SELF_TEST_MPI
#include <mpi.h>
#endif

#ifdef __CUDACC__
__global__ void answer_on_gpu(int *answer) { *answer = 42; }
#endif

static int compute(void) {
    int answer = 0;
#if defined(__CUDACC__)
    int *on_gpu;
    cudaError_t error = cudaMalloc(&on_gpu, sizeof answer);
    if (error == cudaSuccess) {
        answer_on_gpu<<<1, 1>>>(on_gpu);
        error = cudaGetLastError();
    }
    if (error == cudaSuccess) error = cudaMemcpy(&answer, on_gpu, sizeof answer, cudaMemcpyDeviceToHost);
    if (error != cudaSuccess) fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
#else
    int step;
#ifdef _OPENMP
#pragma omp parallel for reduction(+ : answer)
#endif
    for (step = 0; step < 42; step++) answer += 1;
#endif
    return answer;
}

int main(int argc, char **argv) {
    int rank = 0, answer = compute();
#ifdef SELF_TEST_MPI
    int own = answer;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&own, &answer, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    MPI_Finalize();
#else
    (void)argc;
    (void)argv;
#endif
    if (rank == 0) printf("Result: %d\n", answer);
    return answer == 0;
}
