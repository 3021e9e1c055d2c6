// Linked into every CUDA program. It creates the context before main, so that a program which
// reads its input first is not charged for CUDA's start-up.
#include <cuda_runtime.h>

__attribute__((constructor)) static void podium_start_cuda() { cudaFree(nullptr); }
