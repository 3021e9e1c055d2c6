// ProgPoW 0.9.4: a team of eight threads holds the sixteen lanes of a hash.
//
// The host (src/problems/progpow/cuda.rs) puts kernels/search.cuh and kernels/progpow_keccak.cuh in
// front of this file. It also defines these constants:
// - ROWS: the number of rows in the dataset.
// - THREADS: the number of threads in a block.
// - TABLE_COPIES: how many copies of the hot table fit in this GPU's shared memory.
// - BODY, TAIL: the period's program, as straight-line code.
//
// This problem has no ladder. src/problems/progpow/seq.rs is the plain version; read that first.
//
// Why it is fast:
// - It is compiled for one period and one dataset, so the hash's registers are GPU registers and
//   `% ROWS` is a multiplication.
// - A hash reads 64 rows, one after another. Each row is requested as soon as the previous one has
//   arrived, and the whole body of the round runs while the row loads.
// - The two lanes of a thread share its other registers, so a quarter more rows can load at once.
// - Random look-ups collide in the banks of shared memory. The hot table has several interleaved
//   copies, so a thread can collide only with the few threads that share its copy.
// - Keccak cannot be split into lanes, so each thread runs it for a nonce of its own. The team then
//   takes its nonces through the rounds one after another.

constexpr int LANES = 16, TEAM = 8, REGISTERS = 32, ROUNDS = 64, TABLE_WORDS = 4096;
constexpr u32 WARP = 0xffffffff, FNV_BASIS = 0x811c9dc5;

struct Digest {
    u32 words[8];
};

// Member m of a team has lanes m and m + TEAM.
struct Lane {
    u32 r[REGISTERS];
    uint4 row;
};

__device__ __forceinline__ u32 rotl(u32 x, u32 bits) { return __funnelshift_l(x, x, bits); }
__device__ __forceinline__ u32 rotr(u32 x, u32 bits) { return __funnelshift_r(x, x, bits); }
__device__ __forceinline__ u32 fnv1a(u32 hash, u32 word) { return (hash ^ word) * FNV_PRIME; }

// Neither Keccak call is inlined, so `seed` and `mix` take no registers during the rounds.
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

// Starts loading each lane's four words of the row that round `round` picks.
__device__ __forceinline__ void request_row(Lane &low, Lane &high, const uint4 *dag, u32 round, u32 member) {
    const u32 low_pick = low.r[0], high_pick = high.r[0];
    const u32 row = __shfl_sync(WARP, round & TEAM ? high_pick : low_pick, round, TEAM) % ROWS;
    const u32 at = row * LANES + (member ^ round % LANES);
    low.row = __ldg(dag + at);
    high.row = __ldg(dag + (at ^ TEAM));
}

// Reads a word of this thread's copy of the table. The logic pipeline is the busier one, so the
// multiply-add pipeline cuts the index to 12 bits: it shifts them to the top of the 16 bits that
// the dot product `dp2a` reads.
__device__ __forceinline__ u32 look_up(u32 table, u32 index) {
    u32 address, word;
#if __CUDA_ARCH__ >= 700 && TABLE_COPIES >= 4
    asm("dp2a.lo.u32.u32 %0, %1, %2, %3;" : "=r"(address) : "r"(16 * index), "r"(TABLE_COPIES / 4), "r"(table));
#else
    address = table + 4 * TABLE_COPIES * (index % TABLE_WORDS);
#endif
    asm("ld.shared.u32 %0, [%1];" : "=r"(word) : "r"(address));
    return word;
}

// Adds the leading zeros of both words. `bfind` gives the position of the highest set bit, or -1.
__device__ __forceinline__ u32 leading_zeros(u32 x, u32 y) {
    asm("bfind.u32 %0, %0;" : "+r"(x));
    asm("bfind.u32 %0, %0;" : "+r"(y));
    return 62 - x - y;
}

__device__ __forceinline__ void body(u32 (&r)[REGISTERS], u32 table) { BODY }
__device__ __forceinline__ void tail(u32 (&r)[REGISTERS], const uint4 row) { TAIL }

__device__ __forceinline__ u32 condense(const u32 (&r)[REGISTERS]) {
    u32 hash = FNV_BASIS;
#pragma unroll
    for (int i = 0; i < REGISTERS; i++) hash = fnv1a(hash, r[i]);
    return hash;
}

// Hides the origin of a value from the compiler, which would otherwise compute it again in every
// round.
__device__ __forceinline__ u32 kept(u32 value) { return __shfl_sync(WARP, value, threadIdx.x); }

// `rounds` is always 64. If it were a constant, the compiler would merge the body with the tail,
// and wait for the row in the middle. `taken` starts at 0, and counts the nonces that the warps
// have taken.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    search(Launch launch, Digest header, u64 target, const uint4 *dag, u32 rounds, u32 *taken) {
    extern __shared__ u32 tables[];
    for (u32 i = threadIdx.x; i < TABLE_WORDS * TABLE_COPIES; i += THREADS)
        tables[i] = ((const u32 *)dag)[i / TABLE_COPIES];
    __syncthreads();
    const u32 table = kept(__cvta_generic_to_shared(&tables[threadIdx.x % TABLE_COPIES]));
    const u32 member = kept(threadIdx.x % TEAM);

    for (;;) {
        const u32 first = __shfl_sync(WARP, threadIdx.x % 32 == 0 ? atomicAdd(taken, 32) : 0, 0);
        if (__all_sync(WARP, first >= launch.len)) return;
        const u32 offset = first + threadIdx.x % 32;

        u32 seed[8], mix[8];
        opening(header, launch.first + offset, seed);
#pragma unroll 1
        for (u32 owner = 0; owner < TEAM; owner++) {
            const u32 seed0 = __shfl_sync(WARP, seed[0], owner, TEAM);
            const u32 seed1 = __shfl_sync(WARP, seed[1], owner, TEAM);
            Lane low, high;
            seed_registers(low.r, seed0, seed1, member);
            seed_registers(high.r, seed0, seed1, member + TEAM);
            request_row(low, high, dag, 0, member);
#pragma unroll 1
            for (u32 next = 1; next <= ROUNDS; next++) {
                body(low.r, table);
                body(high.r, table);
                if (next < rounds) {
                    tail(low.r, low.row);
                    tail(high.r, high.row);
                    request_row(low, high, dag, next, member);
                }
            }
            tail(low.r, low.row);
            tail(high.r, high.row);

            const u32 word = fnv1a(fnv1a(FNV_BASIS, condense(low.r)), condense(high.r));
#pragma unroll
            for (int j = 0; j < TEAM; j++) {
                const u32 theirs = __shfl_sync(WARP, word, j, TEAM);
                if (member == owner) mix[j] = theirs;
            }
        }
        if (score(seed, mix) < target) launch.report(launch.first + offset);
        __syncwarp();
    }
}
