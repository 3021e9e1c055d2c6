// Builds items of the ProgPoW DAG from the light cache.
//
// The host (src/problems/progpow/cuda_dag.rs) puts kernels/progpow_keccak.cuh in front of this file.
// It also defines one constant:
// - THREADS: the number of threads in a block.
//
// This problem has no ladder. src/problems/progpow/epoch.rs has the plain version; read that first.
//
// Why it is fast: an item reads 512 random 64-byte parents. Four threads read each one together,
// so it is a single transaction, and they do so for all four of their items at once. The light
// cache fits in L2.

typedef unsigned int u32;
typedef unsigned long long u64;

constexpr int QUAD = 4, PARENTS = 512;

// Replaces an item with its Keccak-512 hash.
__device__ void hash_item(uint4 (&item)[QUAD]) {
    u64 cells[25] = {};
#pragma unroll
    for (int i = 0; i < QUAD; i++) {
        cells[2 * i] = (u64)item[i].y << 32 | item[i].x;
        cells[2 * i + 1] = (u64)item[i].w << 32 | item[i].z;
    }
    cells[8] = 0x8000000000000001;
    keccak(cells);
#pragma unroll
    for (int i = 0; i < QUAD; i++)
        item[i] = make_uint4(cells[2 * i], cells[2 * i] >> 32, cells[2 * i + 1], cells[2 * i + 1] >> 32);
}

__device__ u32 fnv1(u32 hash, u32 word) { return hash * FNV_PRIME ^ word; }

// Four threads form a quad. This converts between two layouts: each thread has a quarter of all
// four items, or each thread has the whole of one item.
__device__ void transpose(uint4 (&parts)[QUAD]) {
    __shared__ uint4 exchange[THREADS][QUAD];
    const u32 me = threadIdx.x % QUAD, first = threadIdx.x - me;
#pragma unroll
    for (int i = 0; i < QUAD; i++) exchange[threadIdx.x][i] = parts[i];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < QUAD; i++) parts[i] = exchange[first + i][me];
    __syncwarp();
}

// Writes `count` items, starting with item `first`, to `items`. Both numbers are multiples of four.
extern "C" __global__ void __launch_bounds__(THREADS)
    build_items(const uint4 *light, u32 light_items, u32 first, u32 count, uint4 *items) {
    constexpr u32 WARP = 0xffffffff;
    const u32 thread = blockIdx.x * THREADS + threadIdx.x, me = thread % QUAD;
    const u32 index = first + thread;

    uint4 parts[QUAD];
#pragma unroll
    for (int i = 0; i < QUAD; i++) parts[i] = light[index % light_items * QUAD + i];
    parts[0].x ^= index;
    hash_item(parts);

    transpose(parts);
    for (u32 step = 0; step < PARENTS; step += 4) {
#pragma unroll
        for (u32 word = 0; word < 4; word++) {
#pragma unroll
            for (int i = 0; i < QUAD; i++) {
                uint4 &v = parts[i];
                const u32 mine = word == 0 ? v.x : word == 1 ? v.y : word == 2 ? v.z : v.w;
                const u32 picker = __shfl_sync(WARP, mine, step / 4, QUAD);
                const u32 parent = fnv1((index - me + i) ^ (step + word), picker) % light_items;
                const uint4 p = light[parent * QUAD + me];
                v = make_uint4(fnv1(v.x, p.x), fnv1(v.y, p.y), fnv1(v.z, p.z), fnv1(v.w, p.w));
            }
        }
    }
    transpose(parts);

    hash_item(parts);
    if (thread >= count) return;
#pragma unroll
    for (int i = 0; i < QUAD; i++) items[(u64)thread * QUAD + i] = parts[i];
}
