// ProgPoW 0.9.4: sixteen threads are the lanes of a hash. The host defines ROWS, THREADS and
// TABLE_COPIES, and the period's program as straight-line code, BODY and TAIL.
//
// Why it is fast:
// - It is compiled for one period and one dataset, so the hash's registers are real ones and
//   `% ROWS` is a multiplication.
// - A hash waits for 64 rows, one after another. Each is requested the moment that the one before
//   has arrived, and the round's whole body runs while it is on its way.
// - Random look-ups collide in shared memory's banks. With several interleaved copies of the hot
//   table, a thread can collide only with the few that share its copy.
// - Keccak does not split into lanes, so each thread does it for a nonce of its own, and the
//   sixteen then take their nonces through the rounds in turn.

constexpr int LANES = 16, REGISTERS = 32, ROUNDS = 64, TABLE_WORDS = 4096;
constexpr u32 WARP = 0xffffffff, FNV_BASIS = 0x811c9dc5;

struct Digest {
    u32 words[8];
};

__device__ __forceinline__ u32 rotl(u32 x, u32 bits) { return __funnelshift_l(x, x, bits); }
__device__ __forceinline__ u32 rotr(u32 x, u32 bits) { return __funnelshift_r(x, x, bits); }
__device__ __forceinline__ u32 fnv1a(u32 hash, u32 word) { return (hash ^ word) * FNV_PRIME; }

// Neither Keccak is inlined, which keeps `seed` and `mix` out of the rounds' registers.
__device__ __noinline__ void opening(const Digest header, u64 nonce, u32 *seed) {
    u32 state[25] = {};
#pragma unroll
    for (int i = 0; i < 8; i++) state[i] = header.words[i];
    state[8] = (u32)nonce;
    state[9] = (u32)(nonce >> 32);
    state[10] = 0x00000001;
    state[18] = 0x80008081;
    keccak(state);
#pragma unroll
    for (int i = 0; i < 8; i++) seed[i] = state[i];
}

__device__ __noinline__ u64 score(const u32 *seed, const u32 *mix) {
    u32 state[25] = {};
#pragma unroll
    for (int i = 0; i < 8; i++) {
        state[i] = seed[i];
        state[8 + i] = mix[i];
    }
    state[17] = 0x00000001;
    state[24] = 0x80008081;
    keccak(state);
    return (u64)__byte_perm(state[0], 0, 0x0123) << 32 | __byte_perm(state[1], 0, 0x0123);
}

__device__ __forceinline__ void seed_registers(u32 (&r)[REGISTERS], u32 low, u32 high, u32 lane) {
    u32 z = fnv1a(FNV_BASIS, low), w = fnv1a(z, high), s = fnv1a(w, lane), c = fnv1a(s, lane);
#pragma unroll
    for (int i = 0; i < REGISTERS; i++) {
        z = 36969 * (z & 0xffff) + (z >> 16);
        w = 18000 * (w & 0xffff) + (w >> 16);
        s ^= s << 17;
        s ^= s >> 13;
        s ^= s << 5;
        c = 69069 * c + 1234567;
        r[i] = (((z << 16) + w) ^ c) + s;
    }
}

// This lane's four words of the row that round `round` picks.
__device__ __forceinline__ uint4 request_row(const uint4 *dag, u32 r0, u32 round, u32 lane) {
    const u32 row = __shfl_sync(WARP, r0, round, LANES) % ROWS;
    return __ldg(dag + (row * LANES + (lane ^ round % LANES)));
}

// A word of this thread's copy of the table. Written in C++, the address takes one more instruction.
__device__ __forceinline__ u32 look_up(u32 table, u32 index) {
    u32 word;
    asm("{ .reg .u32 at; mad.lo.u32 at, %1, %2, %3; ld.shared.u32 %0, [at]; }"
        : "=r"(word)
        : "r"(index % TABLE_WORDS), "n"(4 * TABLE_COPIES), "r"(table));
    return word;
}

// Of both words. `bfind` gives the highest bit's position, or -1.
__device__ __forceinline__ u32 leading_zeros(u32 x, u32 y) {
    asm("bfind.u32 %0, %0;" : "+r"(x));
    asm("bfind.u32 %0, %0;" : "+r"(y));
    return 62 - x - y;
}

// Hides where a value came from, or the compiler would compute it again in every round.
__device__ __forceinline__ u32 kept(u32 value) { return __shfl_sync(WARP, value, threadIdx.x); }

// `rounds` is 64. As a constant, it would let the compiler merge the body with the tail and wait
// for the row halfway through. `taken` counts the nonces that the warps have taken, from 0.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    search(Launch launch, Digest header, u64 target, const uint4 *dag, u32 rounds, u32 *taken) {
    extern __shared__ u32 tables[];
    for (u32 i = threadIdx.x; i < TABLE_WORDS * TABLE_COPIES; i += THREADS)
        tables[i] = ((const u32 *)dag)[i / TABLE_COPIES];
    __syncthreads();
    const u32 table = kept(__cvta_generic_to_shared(&tables[threadIdx.x % TABLE_COPIES]));
    const u32 lane = kept(threadIdx.x % LANES);

    for (;;) {
        const u32 first = __shfl_sync(WARP, threadIdx.x % 32 == 0 ? atomicAdd(taken, 32) : 0, 0);
        if (__all_sync(WARP, first >= launch.len)) return;
        const u32 offset = first + threadIdx.x % 32;

        u32 seed[8], mix[8];
        opening(header, launch.first + offset, seed);
#pragma unroll 1
        for (u32 owner = 0; owner < LANES; owner++) {
            u32 r[REGISTERS];
            seed_registers(r, __shfl_sync(WARP, seed[0], owner, LANES),
                           __shfl_sync(WARP, seed[1], owner, LANES), lane);
            uint4 row = request_row(dag, r[0], 0, lane);
#pragma unroll 1
            for (u32 next = 1; next <= ROUNDS; next++) {
                BODY
                if (next < rounds) {
                    TAIL
                    row = request_row(dag, r[0], next, lane);
                }
            }
            TAIL

            u32 condensed = FNV_BASIS;
#pragma unroll
            for (int i = 0; i < REGISTERS; i++) condensed = fnv1a(condensed, r[i]);
            const u32 word = fnv1a(fnv1a(FNV_BASIS, condensed), __shfl_down_sync(WARP, condensed, 8));
#pragma unroll
            for (int j = 0; j < 8; j++) {
                const u32 theirs = __shfl_sync(WARP, word, j, LANES);
                if (lane == owner) mix[j] = theirs;
            }
        }
        if (score(seed, mix) < target) launch.report(launch.first + offset);
        __syncwarp();
    }
}
