// Parses the text of an Aldebaran file, and indexes its transitions by source state.
//
// The host (src/problems/bisim/cuda_input.rs) defines these constants in front of this file:
// - THREADS: the number of threads in a block.
// - BYTES_PER_THREAD: a thread reads the lines that follow a line end in this many bytes.
// - MAX_LINE: the length of the longest line that is read.
//
// Simpler programs that compile alone are in reference/bisim/ladder/. Read those first.
//
// Why it is fast: the host only copies the text, and no list of lines is made. The first pass counts
// each state's transitions, a prefix sum gives each state its place, and the second pass parses each
// line straight into that place. So the order of the lines does not matter.
//
// A line is read exactly as src/problems/bisim/syntax.rs reads it. Any other line is *declined*.

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;

struct Report {
    u64 declined;  // not 0 if any line was
    u64 lines, max_degree;
};

struct Reading {
    u64 header_end, len;  // offsets in the text
    u32 states, label_slots;
    const u8 *text;  // [len, rounded up to BYTES_PER_THREAD]
    u64 *names;      // [label_slots] a hash table of labels; a label's number is its slot; 0 is empty
    u32 *offsets;    // [states + 1] first each state's degree, then its end, at last its start
    u32 *labels;     // [transitions]
    u32 *targets;    // [transitions]
    u32 *sums;       // [blocks of the prefix sum]
    Report *report;
};

constexpr u32 NONE = ~0u;
constexpr u32 MAX_PROBES = 256;

__device__ bool is_space(u8 byte) { return byte == ' ' || byte == '\t' || byte == '\f' || byte == '\r'; }

// Moves forward through one line. At its end it keeps seeing a line end.
struct Cursor {
    const u8 *line;
    u32 at, limit;

    __device__ u8 peek() const { return at < limit ? __ldg(line + at) : '\n'; }

    __device__ void skip_spaces() {
        while (is_space(peek())) at++;
    }

    __device__ bool take(u8 byte) {
        skip_spaces();
        return peek() == byte && ++at;
    }

    // Reads a state's number and the `closer` after it, or returns NONE.
    __device__ u32 state(u32 states, u8 closer) {
        skip_spaces();
        const u32 first = at;
        u64 number = 0;
        for (u32 digit; (digit = peek() - '0') <= 9 && number < states; at++) number = 10 * number + digit;
        return at > first && number < states && take(closer) ? number : NONE;
    }
};

// Calls `visit` for each of this thread's lines that is not blank, with its source state and a cursor
// just after its first comma. `visit` returns whether it accepts the line.
template <typename Visit> __device__ void for_each_line(const Reading &in, Visit visit) {
    const u64 first = ((u64)blockIdx.x * THREADS + threadIdx.x) * BYTES_PER_THREAD;
    if (first >= in.len) return;
    u32 line_ends = 0;
#pragma unroll
    for (int word = 0; word < BYTES_PER_THREAD / 4; word++) {
        const u32 matches = __vcmpeq4(__ldg((const u32 *)(in.text + first) + word), '\n' * 0x01010101);
        line_ends |= (matches & 0x08040201) * 0x01010101 >> 24 << 4 * word;  // one bit for each byte
    }
    for (; line_ends != 0; line_ends &= line_ends - 1) {
        const u64 start = first + __ffs(line_ends);
        if (start <= in.header_end || start >= in.len) continue;
        Cursor cursor = {in.text + start, 0, (u32)min(in.len - start, (u64)MAX_LINE)};
        cursor.skip_spaces();
        if (cursor.peek() == '\n' && cursor.at < MAX_LINE) continue;
        const u32 source = cursor.take('(') ? cursor.state(in.states, ',') : NONE;
        if (source == NONE || !visit(source, cursor)) in.report->declined = 1;
    }
}

// Returns the sum of `value` over the threads of the block up to this one, and sets the whole sum.
__device__ u32 block_prefix_sum(u32 value, u32 &total) {
    __shared__ u32 of_warp[THREADS / 32];
    const u32 lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (u32 step = 1; step < 32; step *= 2) {
        const u32 earlier = __shfl_up_sync(~0u, value, step);
        if (lane >= step) value += earlier;
    }
    __syncthreads();
    if (lane == 31) of_warp[warp] = value;
    __syncthreads();
    total = 0;
    for (u32 other = 0; other < THREADS / 32; other++) {
        if (other == warp) value += total;
        total += of_warp[other];
    }
    return value;
}

extern "C" __global__ void count_lines(Reading in) {
    u32 lines = 0, total;
    for_each_line(in, [&](u32 source, Cursor) {
        atomicAdd(&in.offsets[source], 1);
        lines++;
        return true;
    });
    block_prefix_sum(lines, total);
    if (threadIdx.x == 0) atomicAdd(&in.report->lines, (u64)total);
}

// In the two kernels of the prefix sum, each block has this many consecutive offsets.
__device__ u32 share(const Reading &in) { return (in.states / (gridDim.x * THREADS) + 1) * THREADS; }

extern "C" __global__ void sum_degrees(Reading in) {
    u32 sum = 0, widest = 0;
    for (u32 i = threadIdx.x; i < share(in); i += THREADS) {
        const u32 state = blockIdx.x * share(in) + i, degree = state < in.states ? in.offsets[state] : 0;
        sum += degree;
        widest = max(widest, degree);
    }
    if (widest > *(volatile u64 *)&in.report->max_degree) atomicMax(&in.report->max_degree, (u64)widest);
    u32 total;
    block_prefix_sum(sum, total);
    if (threadIdx.x == 0) in.sums[blockIdx.x] = total;
}

extern "C" __global__ void find_ends(Reading in) {
    u32 earlier = 0, before;
    for (u32 block = threadIdx.x; block < blockIdx.x; block += THREADS) earlier += in.sums[block];
    block_prefix_sum(earlier, before);
    for (u32 i = threadIdx.x, total; i < share(in); i += THREADS, before += total) {
        const u32 state = blockIdx.x * share(in) + i;
        const u32 end = before + block_prefix_sum(state < in.states ? in.offsets[state] : 0, total);
        if (state <= in.states) in.offsets[state] = end;
    }
}

// Returns the label's slot, or NONE if the table is too full. A slot holds the offset and the length
// of the first copy of its label.
__device__ u32 number_of(const Reading &in, const u8 *label, u32 len) {
    u32 hash = len;
    for (u32 i = 0; i < len; i++) hash = (hash ^ hash >> 15 ^ __ldg(label + i)) * 0x9e3779b1u;
    const u64 own = (u64)(label - in.text) * MAX_LINE + len;
    u32 slot = __umulhi(hash, in.label_slots);
    for (u32 probes = 0; probes < MAX_PROBES; probes++, slot = slot + 1 == in.label_slots ? 0 : slot + 1) {
        // A slot is written only once, so a stale copy in the cache can only be empty.
        u64 name = in.names[slot];
        if (name == 0) name = atomicCAS(&in.names[slot], 0, own);
        if (name == 0) return slot;
        bool is_equal = name % MAX_LINE == len;
        for (u32 i = 0; is_equal && i < len; i++) is_equal = __ldg(in.text + name / MAX_LINE + i) == __ldg(label + i);
        if (is_equal) return slot;
    }
    return NONE;
}

extern "C" __global__ void parse_lines(Reading in) {
    for_each_line(in, [&](u32 source, Cursor cursor) {
        // The label lies between the first and the last comma.
        cursor.skip_spaces();
        u32 from = cursor.at, to = NONE;
        for (u8 byte; (byte = cursor.peek()) != '\n'; cursor.at++)
            if (byte == ',') to = cursor.at;
        const u32 end = cursor.at;
        if (to == NONE || end == MAX_LINE) return false;
        cursor.at = to + 1;
        const u32 target = cursor.state(in.states, ')');
        cursor.skip_spaces();
        if (target == NONE || cursor.at != end) return false;

        const u8 *line = cursor.line;
        while (to > from && is_space(__ldg(line + to - 1))) to--;
        if (to - from >= 2 && __ldg(line + from) == '"' && __ldg(line + to - 1) == '"') from++, to--;
        const u32 label = number_of(in, line + from, to - from);
        const u32 place = atomicSub(&in.offsets[source], 1) - 1;
        in.labels[place] = label;
        in.targets[place] = target;
        return label != NONE;
    });
}
