// deti: a block searches a matrix of 64 × 64 candidates (src/problems/deti/matrix.rs). Each thread
// takes one row, and goes through its columns.
//
// The host (src/problems/deti/cuda.rs) defines no constants. It puts kernels/search.cuh in front of
// this file, which supplies u32, u64 and Launch.
//
// Simpler programs that compile alone are in reference/deti/ladder/. Read those first.
//
// SHA-1 is limited by the GPU's pipeline for logic, shifts and additions. A plain kernel spends
// about 450 instructions there on each hash. This one spends about 215:
// - Rounds 0 to 12 come before the column's byte, so a thread does them only once.
// - No schedule is computed for a hash. Each word joins the row's part, from a register, with the
//   column's part, from shared memory. All threads read the same address, four words at a time.
// - Additions go to the multiply-add pipeline, which would otherwise be idle.
//
// That leaves two rotations and one three-way logic instruction in each round, and 15 XORs in all.

constexpr int SIDE = 64;
constexpr u32 SIGNATURE = 0xaad20250;
constexpr u32 INITIAL_A = 0x67452301;
constexpr u32 DIGIT_ZERO = 0x30;

struct State {
    u32 a, b, c, d, e;
};

struct Query {
    u32 fixed_words[11];  // The prefix and the tag.
    State state;          // The state after the rounds that read those words.
    u32 mask;             // The bits that must match in the digest's first word.
    u32 one;              // Always 1, but the compiler does not know that.
};

__device__ constexpr u32 rotl(u32 word, int count) { return word << count | word >> (32 - count); }

// Fills in words 16 to 79.
__device__ __forceinline__ constexpr void expand(u32 (&w)[80]) {
#pragma unroll
    for (int t = 16; t < 80; t++) w[t] = rotl(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);
}

// The constant of the last round includes the initial value of a, which SHA-1 adds at the end.
__device__ constexpr u32 round_constant(int t) {
    u32 constant = t < 20 ? 0x5a827999 : t < 40 ? 0x6ed9eba1 : t < 60 ? 0x8f1bbcdc : 0xca62c1d6;
    return t == 79 ? constant + INITIAL_A : constant;
}

// Says how a round computes its word plus its constant.
enum Join {
    ROW,     // row
    COLUMN,  // column
    ADD,     // row + column: they change different bits
    XOR,     // (row ^ column) + constant
};

struct Plan {
    Join join[80];
    u32 row_bits[80];  // The bits that can differ between rows.
    int slot[80];      // The place of the column's part in shared memory.
    int slots;
};

// Follows each of a digit's seven bits through the schedule.
__device__ constexpr Plan make_plan() {
    Plan plan = {};
    u32 column_bits[80] = {};
    for (int bit = 0; bit < 7; bit++) {
        u32 row[80] = {}, column[80] = {};
        row[12] = 1u << bit;
        column[13] = 1u << (16 + bit);
        expand(row);
        expand(column);
        for (int t = 0; t < 80; t++) {
            plan.row_bits[t] |= row[t];
            column_bits[t] |= column[t];
        }
    }
    for (int t = 0; t < 80; t++) {
        u32 row = plan.row_bits[t], column = column_bits[t];
        plan.join[t] = !column ? ROW : !row ? COLUMN : row & column ? XOR : ADD;
        if (column) plan.slot[t] = plan.slots++;
    }
    return plan;
}

// Computes x + y as x * 1 + y. This is assembly, because the compiler would otherwise factor `one`
// out of a sum.
__device__ __forceinline__ u32 add(u32 x, u32 y, u32 one) {
    u32 sum;
    asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(x), "r"(one), "r"(y));
    return sum;
}

__device__ __forceinline__ State sha1_round(int t, State s, u32 word_and_constant, u32 one) {
    u32 mixed = t < 20        ? s.d ^ (s.b & (s.c ^ s.d))
                : t / 20 == 2 ? (s.b & s.c) | (s.d & (s.b | s.c))
                              : s.b ^ s.c ^ s.d;
    // The last addition is free: one instruction (LEA.HI) rotates and adds.
    u32 sum = rotl(s.a, 5) + add(mixed, add(s.e, word_and_constant, one), one);
    return {sum, s.a, rotl(s.b, 30), s.c, s.d};
}

// The lowest four base-64 digits of `number`, as a message word.
__device__ u32 four_digits(u32 number) {
    u32 spread = (number & 63) | (number >> 6 & 63) << 8 | (number >> 12 & 63) << 16 |
                 (number >> 18 & 63) << 24;
    return spread + DIGIT_ZERO * 0x01010101;
}

// Hashes the 64 candidates from `row_start`, whose last bytes count up from `lowest`.
template <int LAST_BYTE_BITS>
__device__ __forceinline__ void search_row(const Launch &launch, const Query &query, u64 row_start,
                                           u32 lowest) {
    constexpr Plan PLAN = make_plan();
    __shared__ __align__(16) u32 columns[SIDE][(PLAN.slots + 3) / 4 * 4];

    u64 nine_digits = row_start >> LAST_BYTE_BITS;
    u32 row[80] = {};
#pragma unroll
    for (int t = 0; t < 11; t++) row[t] = query.fixed_words[t];
    row[11] = four_digits(nine_digits >> 30);
    row[12] = four_digits(nine_digits >> 6);
    row[13] = four_digits(nine_digits) << 24 | lowest << 16 | '\n' << 8 | 0x80;
    row[15] = 55 * 8;
    expand(row);
    State start = sha1_round(11, query.state, row[11] + round_constant(11), query.one);
    start = sha1_round(12, start, row[12] + round_constant(12), query.one);

    // Thread i also prepares column i. The bits outside `row_bits` are the same in every row.
    u32 change[80] = {};
    change[13] = (lowest ^ (lowest + threadIdx.x)) << 16;
    expand(change);
#pragma unroll
    for (int t = 13; t < 80; t++) {
        u32 &part = columns[threadIdx.x][PLAN.slot[t]];
        if (PLAN.join[t] == ROW) {
            row[t] += round_constant(t);
        } else if (PLAN.join[t] == XOR) {
            part = change[t];
        } else {
            part = ((row[t] & ~PLAN.row_bits[t]) ^ change[t]) + round_constant(t);
            row[t] &= PLAN.row_bits[t];
        }
    }
    __syncthreads();

#pragma unroll 4
    for (int column = 0; column < SIDE; column++) {
        State state = start;
#pragma unroll
        for (int t = 13; t < 80; t++) {
            u32 part = columns[column][PLAN.slot[t]];
            u32 joined = PLAN.join[t] == ROW      ? row[t]
                         : PLAN.join[t] == COLUMN ? part
                         : PLAN.join[t] == ADD    ? add(row[t], part, query.one)
                                                  : add(row[t] ^ part, round_constant(t), query.one);
            state = sha1_round(t, state, joined, query.one);
        }
        if (((state.a ^ SIGNATURE) & query.mask) == 0) launch.report(row_start + column);
    }
}

// From its highest bits to its lowest, an index holds the tile, the row's digit, the second-last
// digit and the last byte. The grid is 64 × tiles.
template <int LAST_BYTE_BITS>
__device__ u64 first_index_of_thread(const Launch &launch) {
    u64 tile = (launch.first >> (12 + LAST_BYTE_BITS)) + blockIdx.y;
    return (tile << 12 | threadIdx.x << 6 | blockIdx.x) << LAST_BYTE_BITS;
}

// In this kernel the last byte is a digit.
extern "C" __global__ void __launch_bounds__(SIDE, 8) deti_plain(Launch launch, Query query) {
    search_row<6>(launch, query, first_index_of_thread<6>(launch), DIGIT_ZERO);
}

// Each thread tries all 256 values of the last byte, as four matrices.
extern "C" __global__ void __launch_bounds__(SIDE, 8) deti_scan(Launch launch, Query query) {
#pragma unroll 1
    for (u32 lowest = 0; lowest < 256; lowest += SIDE) {
        search_row<8>(launch, query, first_index_of_thread<8>(launch) + lowest, lowest);
        __syncthreads();
    }
}
