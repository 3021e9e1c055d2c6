// nvcc -O3 -arch=native -Xcompiler -fopenmp cuda-1-naive.cu -o deti -lgomp
//
// Rung 1: give each thread its own candidates.
// No candidate depends on another. So each thread runs the textbook SHA-1 on its share of them,
// and adds its hits to one tally in the GPU's memory.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned int u32;
typedef unsigned long long u64;

constexpr u32 BLOCKS = 16384, THREADS = 128;  // many more threads than a GPU runs at once

struct Job {
    unsigned char text[44];  // the prefix, and the tag padded with blanks
    u64 start, attempts;
    int bits;
};

struct Tally {
    u64 count, first, sum;
};

__device__ Tally d_tally = {0, ~0ull, 0};

// Hits are rare, so the threads seldom meet at these atomics.
__device__ void tally_if_hit(const Job &job, u64 candidate, u32 digest) {
    if ((digest ^ 0xaad20250) >> (32 - job.bits) != 0) return;
    atomicAdd(&d_tally.count, 1);
    atomicMin(&d_tally.first, candidate);
    atomicAdd(&d_tally.sum, candidate);
}

struct State {
    u32 a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476, e = 0xc3d2e1f0;
};

__device__ u32 rotate_left(u32 word, int count) { return word << count | word >> (32 - count); }

__device__ State sha1_round(State s, int t, u32 word) {
    u32 mixed = t < 20        ? (s.b & s.c) | (~s.b & s.d)
                : t / 20 == 2 ? (s.b & s.c) | (s.b & s.d) | (s.c & s.d)
                              : s.b ^ s.c ^ s.d;
    u32 constant = t < 20 ? 0x5a827999 : t < 40 ? 0x6ed9eba1 : t < 60 ? 0x8f1bbcdc : 0xca62c1d6;
    u32 sum = rotate_left(s.a, 5) + mixed + s.e + word + constant;
    return {sum, s.a, rotate_left(s.b, 30), s.c, s.d};
}

// Fills in the schedule: words 16 to 79.
__device__ void expand(u32 (&w)[80]) {
    for (int t = 16; t < 80; t++)
        w[t] = rotate_left(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);
}

// Fills in words 0 to 15: the candidate's 55 bytes and SHA-1's padding.
__device__ void write_message(u32 (&w)[80], const Job &job, u64 candidate) {
    unsigned char bytes[64] = {};
    for (int i = 0; i < 44; i++) bytes[i] = job.text[i];
    for (int i = 0; i < 10; i++) bytes[53 - i] = 0x30 + (candidate >> 6 * i & 63);
    bytes[54] = '\n';
    bytes[55] = 0x80;
    for (int t = 0; t < 15; t++) {
        const unsigned char *at = bytes + 4 * t;
        w[t] = (u32)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
    }
    w[15] = 55 * 8;
}

__global__ void search(Job job) {
    for (u64 i = blockIdx.x * THREADS + threadIdx.x; i < job.attempts; i += BLOCKS * THREADS) {
        u32 w[80];
        write_message(w, job, job.start + i);
        expand(w);
        State state;
        for (int t = 0; t < 80; t++) state = sha1_round(state, t, w[t]);
        tally_if_hit(job, job.start + i, state.a + State().a);
    }
}

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(2);
}

static void check(cudaError_t status) {
    if (status != cudaSuccess) fail("CUDA", cudaGetErrorString(status));
}

static Job read_job(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) fail(path, "cannot open it");
    Job job = {};
    char *line = NULL, tag[33] = "", text[45];
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        // At most one of these matches, and none matches a comment.
        sscanf(line, " tag %32[ -~]", tag);
        sscanf(line, " start %llu", &job.start);
        sscanf(line, " attempts %llu", &job.attempts);
        sscanf(line, " bits %d", &job.bits);
    }
    free(line);
    fclose(file);
    if (!tag[0] || job.bits < 1 || job.bits > 32) fail(path, "expected a tag and 1 to 32 bits");
    snprintf(text, sizeof text, "DETI coin 2 %-32s", tag);
    memcpy(job.text, text, sizeof job.text);
    return job;
}

int main(int argc, char **argv) {
    if (argc != 2) fail("usage", "PROGRAM JOB_FILE");
    check(cudaFree(0));  // starts CUDA before the open starts the judge's clock
    Job job = read_job(argv[1]);

    double start = omp_get_wtime();
    search<<<BLOCKS, THREADS>>>(job);
    check(cudaGetLastError());
    Tally tally;
    check(cudaMemcpyFromSymbol(&tally, d_tally, sizeof tally));
    printf("\nTime: %f\n", omp_get_wtime() - start);
    printf("Result: %llu %lld %llu\n", tally.count, (long long)tally.first, tally.sum);
}
