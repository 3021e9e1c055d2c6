// Code that all search kernels use. The host places it in front of each problem's source.
//
// Hits are rare, so a thread adds each hit directly to a tally in device memory. The tally cannot
// fill up. The list of hits can, and then the host repeats the launch in smaller pieces.

typedef unsigned int u32;
typedef unsigned long long u64;

// A kernel takes this by value: `extern "C" __global__ void name(Launch launch, …)`.
struct Launch {
    u64 first;    // The indices to search are first … first + len - 1. They do not wrap,
    u64 len;      // but first + len may be 2^64.
    u64 *record;  // Count, complement of the smallest hit, sum, and then the list.
    u64 room;     // The list's size: 0 when none is wanted.

    __device__ bool contains(u64 index) const { return index - first < len; }

    // Call it once for each hit. An index outside the launch is ignored, so that the threads of a
    // partial block may run past either end.
    __device__ void report(u64 index) const {
        if (!contains(index)) return;
        u64 place = atomicAdd(&record[0], 1ULL);
        atomicMax(&record[1], ~index);
        atomicAdd(&record[2], index);
        if (place < room) record[3 + place] = index;
    }
};
