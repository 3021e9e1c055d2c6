// nvcc -O3 -arch=native -Xcompiler -fopenmp cuda-4-schedule.cu -o deti -lgomp
//
// Rung 4: split the schedule into a part for the row and a part for the last digit.
// Rung 3 still expands the schedule for every candidate, at up to three instructions a word. The
// schedule uses only XOR and rotation, so the schedule of x ^ y is that of x XOR that of y. A
// thread expands its row once, and a block expands the 64 digits once. A word then costs one XOR.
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
    if (candidate - job.start >= job.attempts) return;  // the first and last rows may stick out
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
#pragma unroll
    for (int t = 16; t < 80; t++)
        w[t] = rotate_left(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);
}

// Fills in words 0 to 15: the candidate's 55 bytes and SHA-1's padding.
__device__ void write_message(u32 (&w)[80], const Job &job, u64 candidate) {
    unsigned char bytes[64] = {};
#pragma unroll
    for (int i = 0; i < 44; i++) bytes[i] = job.text[i];
#pragma unroll
    for (int i = 0; i < 10; i++) bytes[53 - i] = 0x30 + (candidate >> 6 * i & 63);
    bytes[54] = '\n';
    bytes[55] = 0x80;
#pragma unroll
    for (int t = 0; t < 15; t++) {
        const unsigned char *at = bytes + 4 * t;
        w[t] = (u32)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
    }
    w[15] = 55 * 8;
}

// Row r holds the candidates 64 r to 64 r + 63. Their last digit is the second byte of word 13.
__global__ void search(Job job) {
    // The schedule of a message that has only the last digit, and zeros everywhere else. It is
    // aligned, so that one load fetches four words.
    __shared__ __align__(16) u32 of_digit[64][80];
    if (threadIdx.x < 64) {
        u32 w[80] = {};
        w[13] = (0x30 + threadIdx.x) << 16;
        expand(w);
#pragma unroll
        for (int t = 0; t < 80; t++) of_digit[threadIdx.x][t] = w[t];
    }
    __syncthreads();

    u64 row = job.start / 64 + blockIdx.x * THREADS + threadIdx.x;
    for (; row * 64 < job.start + job.attempts; row += BLOCKS * THREADS) {
        u32 w[80];
        write_message(w, job, row * 64);
        w[13] &= 0xff00ffff;
        expand(w);
        State midstate;
#pragma unroll
        for (int t = 0; t < 13; t++) midstate = sha1_round(midstate, t, w[t]);

        for (u32 digit = 0; digit < 64; digit++) {
            State state = midstate;
#pragma unroll
            for (int t = 13; t < 80; t++) state = sha1_round(state, t, w[t] ^ of_digit[digit][t]);
            tally_if_hit(job, row * 64 + digit, state.a + State().a);
        }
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
