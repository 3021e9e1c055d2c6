// Energy storms, with results that equal the reference's bit for bit.
//
// The host (src/problems/storms/cuda.rs) defines these constants in front of this file:
// - THREADS: the number of threads in a block.
// - MAX_SUSPECTS: the most distances that `find_suspects` may list.
// - MAX_TABLE: the most roots that a block may keep in shared memory.
//
// Simpler programs that compile alone are in reference/storms/ladder/. Read those first.
//
// Why it is fast:
// - A block keeps its cells in registers through all the storms. It also computes a halo of one
//   cell per storm, so blocks never communicate and the layer stays out of global memory.
// - Particles are broadcast from shared memory, and the hot loop loads nothing else.
// - One hardware rsqrt gives both the correctly rounded root and the correctly rounded quotient.
//   That takes 12 instructions for each particle and cell, where sqrtf and `/` take about 30.
// - If the roots of all distances in the layer fit in shared memory, it takes 9.

typedef unsigned int u32;
typedef unsigned long long u64;

constexpr int STAGED = 1024;  // particles held in shared memory at a time
constexpr int GROUP = 32;     // particles staged by one warp

// Computes a / divisor by estimating it and correcting the estimate with its remainder. The result
// is correctly rounded if `reciprocal` is.
__device__ float quotient(float a, float divisor, float reciprocal) {
    const float estimate = a * reciprocal;
    return fmaf(fmaf(-estimate, divisor, a), reciprocal, estimate);
}

struct Root {
    float value, reciprocal;
};

// Computes the root and its reciprocal, each by one Newton step from the hardware's approximation
// of 1 / sqrt(distance). The halving comes last, as a constant, because a multiply-add of three
// registers is slower to issue.
__device__ Root fast_root(float distance) {
    float rough;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(distance));
    const float guess = distance * rough;
    const float root = fmaf(fmaf(-guess, guess, distance) * rough, 0.5f, guess);
    return {root, fmaf(fmaf(-root, rough, 1.0f), rough, rough)};
}

// Completes a correctly rounded root with its reciprocal.
__device__ Root from_table(float root) {
    float rough;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(root));
    return {root, fmaf(fmaf(-root, rough, 1.0f), rough, rough)};
}

// Whether `test` holds for each of the ways in which a distance may get its root.
template <typename Test> __device__ bool holds_for_roots(u32 distance, Test test) {
    return test(fast_root(distance)) && (distance > MAX_TABLE || test(from_table(sqrtf(distance))));
}

// Two kernels prove that the fast paths are exact below `reach`. The first lists the *suspects*: the
// distances whose root or reciprocal is not correctly rounded. suspects[0] counts them.
extern "C" __global__ void find_suspects(u32 *suspects, u32 *reach) {
    const u32 distance = blockIdx.x * THREADS + threadIdx.x + 1;
    auto is_exact = [&](Root root) {
        return root.value == sqrtf(distance) && root.reciprocal == 1.0f / root.value;
    };
    if (holds_for_roots(distance, is_exact)) return;
    const u32 slot = atomicAdd(suspects, 1) + 1;
    if (slot <= MAX_SUSPECTS) suspects[slot] = distance;
    else atomicMin(reach, distance);
}

// The second kernel divides every possible significand by each suspect's root.
extern "C" __global__ void try_suspects(const u32 *suspects, u32 *reach) {
    const float a = __uint_as_float(0x3f800000 | (blockIdx.x * THREADS + threadIdx.x));
    for (u32 slot = 1; slot <= min(suspects[0], MAX_SUSPECTS); slot++) {
        const u32 distance = suspects[slot];
        auto is_exact = [&](Root root) {
            return quotient(a, root.value, root.reciprocal) == a / sqrtf(distance);
        };
        if (!holds_for_roots(distance, is_exact) && distance < *reach) atomicMin(reach, distance);
    }
}

// Adds the particles in shared memory, on the fast path. AMONG means that they lie among the
// block's cells. Otherwise their offsets were moved one cell outwards, which saves adding 1 to
// every distance.
template <bool AMONG, int CELLS>
__device__ void add_staged(float (&cells)[CELLS], const float2 *staged, int count) {
    // Unroll to at most 100 pairs. With fewer, the pipelines wait for rsqrt. More do not fit in the
    // code cache.
#pragma unroll(CELLS == 1 ? GROUP : CELLS <= 6 ? 16 : 8)
    for (int i = 0; i < count; i++) {
        const float2 particle = staged[i];
#pragma unroll
        for (int c = 0; c < CELLS; c++) {
            const float gap = fabsf(particle.x - float(c * THREADS + threadIdx.x));
            const Root root = fast_root(AMONG ? gap + 1.0f : gap);
            cells[c] += quotient(particle.y, root.value, root.reciprocal);
        }
    }
}

// Entry i is the root of the distance i + 1. The launch decides how many there are.
extern __shared__ float roots[];

// Adds the particles in shared memory, whose roots are all in the table. Here an offset is an
// integer, and counts bytes, so that one instruction finds the address.
template <int CELLS>
__device__ void add_from_table(float (&cells)[CELLS], const float2 *staged, int count) {
#pragma unroll(CELLS == 1 ? 64 : CELLS == 2 ? 32 : 8)
    for (int i = 0; i < count; i++) {
        const float2 particle = staged[i];
#pragma unroll
        for (int c = 0; c < CELLS; c++) {
            const u32 gap = __sad(__float_as_int(particle.x), 4 * int(c * THREADS + threadIdx.x), 0);
            const Root root = from_table(*(const float *)((const char *)roots + gap));
            cells[c] += quotient(particle.y, root.value, root.reciprocal);
        }
    }
}

// Adds a storm's particles, in order. Cell c of a thread is at `first + c * THREADS + threadIdx.x`.
template <int CELLS>
__device__ void strike(float (&cells)[CELLS], const int2 *particles, u32 count, int first, u32 size,
                       u32 reach, u32 table) {
    __shared__ __align__(16) float2 staged[STAGED];  // offset from `first`, amplitude
    __shared__ bool is_among[STAGED / GROUP];
    // The next batch loads while this one is added. A short batch repeats its last particle.
    int2 next[STAGED / THREADS];
    auto load = [&](u32 from) {
#pragma unroll
        for (int k = 0; k < STAGED / THREADS; k++)
            if (from < count) next[k] = particles[min(from + k * THREADS + threadIdx.x, count - 1)];
    };
    load(0);
    for (u32 done = 0; done < count; done += STAGED) {
        const int batch = min(count - done, STAGED);
        u32 farthest = 0;
#pragma unroll
        for (int k = 0; k < STAGED / THREADS; k++) {
            const long long offset = (long long)next[k].x - first;
            farthest = max(farthest, (u32)min(max(offset + 1, CELLS * THREADS - offset), (long long)reach));
        }
        const bool in_table = __syncthreads_and(farthest < min(table, reach));
#pragma unroll
        for (int k = 0; k < STAGED / THREADS; k++) {
            const int i = k * THREADS + threadIdx.x;
            const int offset = (u32)next[k].x - first;  // it wraps only if it is beyond reach
            const bool among = __any_sync(~0u, (u32)offset < CELLS * THREADS) || i / GROUP == batch / GROUP;
            const float moved = float(offset) + (among ? 0 : offset < 0 ? -1 : 1);
            staged[i] = make_float2(in_table ? __int_as_float(4 * offset) : moved, next[k].y * 1000.0f / size);
            if (i % GROUP == 0) is_among[i / GROUP] = among;
        }
        const bool in_reach = __syncthreads_and(farthest < reach);
        load(done + STAGED);

        if (in_table) {
            add_from_table(cells, staged, batch);
        } else if (in_reach) {
            const int groups = batch / GROUP;
            for (int group = 0; group < groups; group++) {
                if (is_among[group]) add_staged<true>(cells, staged + group * GROUP, GROUP);
                else add_staged<false>(cells, staged + group * GROUP, GROUP);
            }
#pragma unroll 1
            for (int i = groups * GROUP; i < batch; i++) add_staged<true>(cells, staged + i, 1);
        } else {
#pragma unroll 1
            for (int i = 0; i < batch; i++) {
                const int position = particles[done + i].x;
#pragma unroll
                for (int c = 0; c < CELLS; c++) {
                    const u32 distance = __sad(position, (u32)first + c * THREADS + threadIdx.x, 1);
                    cells[c] += staged[i].y / sqrtf(distance);
                }
            }
        }
    }
}

// Positive floats have the same order as their bits, so one atomicMax finds the highest peak, and
// the leftmost of equal ones.
__device__ u64 pack(float value, u32 position) {
    return (u64)__float_as_uint(value) << 32 | ~position;
}

// This mirrors `Pass` in cuda.rs.
struct Pass {
    u32 first_storm, end_storm;  // the storms to run
    u32 storm_count;             // in all passes
    u32 size;                    // of the layer
    u32 first_block;             // a pass may take several launches
    u32 table;                   // the number of `roots`
};

// Runs a pass on this block's cells. `spans` gives each storm's first particle and its number of
// particles. The layer is read or written only between passes.
template <int CELLS>
__device__ void run(const Pass &pass, const int2 *particles, const ulonglong2 *spans, u32 reach,
                    const float *before, float *after, u64 *peaks) {
    const u32 first_storm = pass.first_storm, end_storm = pass.end_storm, size = pass.size;
    constexpr int WINDOW = CELLS * THREADS;
    __shared__ float struck[WINDOW], relaxed[WINDOW];
    const int halo = end_storm - first_storm + 1;
    const int first = (pass.first_block + blockIdx.x) * (WINDOW - 2 * halo) - halo;
    for (u32 i = threadIdx.x; i < pass.table; i += THREADS) roots[i] = sqrtf(i + 1);

    // Positions left of the layer wrap around to huge numbers, so `< size` excludes them too.
    auto slot = [](int c) { return c * THREADS + (int)threadIdx.x; };
    auto position = [&](int c) { return (u32)first + slot(c); };
    auto interior = [&](int c) { return position(c) - 1 < size - 1 && position(c) + 1 < size; };
    auto owned = [&](int c) { return slot(c) >= halo && slot(c) < WINDOW - halo; };

    float cells[CELLS];
#pragma unroll
    for (int c = 0; c < CELLS; c++)
        cells[c] = first_storm > 0 && position(c) < size ? before[position(c)] : 0.0f;

    for (u32 storm = first_storm; storm < end_storm; storm++) {
        strike(cells, particles + spans[storm].x, spans[storm].y, first, size, reach, pass.table);

#pragma unroll
        for (int c = 0; c < CELLS; c++) struck[slot(c)] = cells[c];
        __syncthreads();
#pragma unroll
        for (int c = 0; c < CELLS; c++) {
            const int k = slot(c);
            if (interior(c) && k > 0 && k < WINDOW - 1)
                cells[c] = quotient(struck[k - 1] + cells[c] + struck[k + 1], 3.0f, 1.0f / 3.0f);
            relaxed[k] = cells[c];
        }
        __syncthreads();

        u64 best = 0;
#pragma unroll
        for (int c = 0; c < CELLS; c++) {
            const int k = slot(c);
            if (owned(c) && interior(c) && cells[c] > fmaxf(fmaxf(relaxed[k - 1], relaxed[k + 1]), 0.0f))
                best = max(best, pack(cells[c], position(c)));
        }
        if (best != 0) atomicMax(&peaks[storm], best);
    }

#pragma unroll
    for (int c = 0; c < CELLS; c++)
        if (end_storm < pass.storm_count && owned(c) && position(c) < size) after[position(c)] = cells[c];
}

#define PASS(CELLS)                                                                  \
    extern "C" __global__ void __launch_bounds__(THREADS, 2) pass_##CELLS(           \
        Pass pass, const int2 *particles, const ulonglong2 *spans, const u32 *reach, \
        const float *before, float *after, u64 *peaks) {                             \
        run<CELLS>(pass, particles, spans, *reach, before, after, peaks);            \
    }
PASS(1) PASS(2) PASS(3) PASS(4) PASS(5) PASS(6) PASS(7) PASS(8)
