// Computes strong bisimulation by rounds of signature refinement.
//
// The host (src/problems/bisim/cuda.rs) defines one constant in front of this file:
// - MAX_LIGHT_DEGREE: the most transitions that a state may have without being *heavy*.
//
// Simpler programs that compile alone are in reference/bisim/ladder/. Read those first.
//
// Why it is fast: a round splits every class by every other at once. So a real system needs tens of
// rounds, not one for each class, and the host reads back only one number in each round. Nothing is
// sorted: the hash of a signature is the sum of the hashes of its distinct pairs, and a lock-free
// table groups the states with equal hashes. A *heavy* state, which has many transitions, gets one
// thread for each of them, so it does not delay the round.
//
// Why it is exact: equal signatures have equal hashes, so equivalent states are never separated.
// When no state moves any more, the verify kernels compare the signatures themselves.

typedef unsigned int u32;
typedef unsigned long long u64;

struct System {
    u32 states, transitions;
    u64 hash_mask;       // the bits of a hash that count
    const u32 *offsets;  // [states + 1] state s has the transitions offsets[s] .. offsets[s + 1]
    const u32 *labels;   // [transitions]
    const u32 *targets;  // [transitions]
    u32 *leaders;        // [states] a class is named after one of its states
    u64 *hashes;         // [states] the hash of each signature
    u32 *sizes;          // [states] the size of each signature
    u64 *sets;           // [2 transitions] a hash set of pairs for each heavy state; 0 is empty
    u32 *tickets;        // [2 states] a hash table of new leaders; 0 is empty
    u32 *slots;          // [states] where in `tickets` a moving state finds its leader
    u32 *count;          // [1] states that moved, or non-zero if verification failed
};

const u32 STAYS = ~0u;

__device__ u32 thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ u32 degree(const System &sys, u32 state) {
    return sys.offsets[state + 1] - sys.offsets[state];
}

__device__ bool is_heavy(const System &sys, u32 state) {
    return degree(sys, state) > MAX_LIGHT_DEGREE;
}

// A transition's (label, class) pair. It is never 0.
__device__ u64 pair_of(const System &sys, u32 transition) {
    return (u64)(sys.labels[transition] + 1) << 32 | sys.leaders[sys.targets[transition]];
}

__device__ u64 hash_pair(u64 pair) {
    pair *= 0xd6e8feb86659fd93ull;
    pair = (pair ^ pair >> 32) * 0x9e3779b97f4a7c15ull;
    pair = (pair ^ pair >> 29) * 0xbf58476d1ce4e5b9ull;
    return pair ^ pair >> 32;
}

// Scales a hash to a slot in 0 .. slots.
__device__ u32 first_slot(u64 hash, u32 slots) { return __umulhi((u32)(hash >> 32), slots); }

__device__ u32 next_slot(u32 slot, u32 slots) { return slot + 1 == slots ? 0 : slot + 1; }

__device__ u32 source_of(const System &sys, u32 transition) {
    u32 low = 0, high = sys.states;
    while (high - low > 1) {
        u32 middle = (low + high) / 2;
        if (sys.offsets[middle] <= transition) low = middle; else high = middle;
    }
    return low;
}

// Hashes the states that are not heavy, and clears the values that the rest of the round adds to.
extern "C" __global__ void hash_states(System sys) {
    u32 state = thread_number();
    if (state >= sys.states) return;
    u64 hash = 0;
    u32 size = 0;
    if (!is_heavy(sys, state)) {
        u64 seen[MAX_LIGHT_DEGREE];
        for (u32 t = sys.offsets[state], end = sys.offsets[state + 1]; t < end; t++) {
            u64 pair = pair_of(sys, t);
            bool is_new = true;
            for (u32 i = 0; i < size; i++) is_new &= seen[i] != pair;
            if (is_new) {
                seen[size++] = pair;
                hash += hash_pair(pair);
            }
        }
    }
    sys.hashes[state] = hash;
    sys.sizes[state] = size;
    sys.tickets[2 * state] = sys.tickets[2 * state + 1] = 0;
    if (state == 0) *sys.count = 0;
}

// Runs one thread for each transition. The thread that first puts a pair in its state's set adds
// the pair's hash.
extern "C" __global__ void hash_heavy(System sys) {
    u32 transition = thread_number();
    if (transition >= sys.transitions) return;
    u32 state = source_of(sys, transition);
    if (!is_heavy(sys, state)) return;

    u64 *set = sys.sets + 2 * sys.offsets[state];
    u32 slots = 2 * degree(sys, state);
    u64 pair = pair_of(sys, transition), hash = hash_pair(pair);
    for (u32 slot = first_slot(hash, slots);; slot = next_slot(slot, slots)) {
        u64 found = ((volatile u64 *)set)[slot];
        if (found == 0) found = atomicCAS(&set[slot], 0, pair);
        if (found == 0) {
            atomicAdd(&sys.hashes[state], hash);
            atomicAdd(&sys.sizes[state], 1);
        }
        if (found == 0 || found == pair) return;
    }
}

// A ticket is a pseudo-random number that can be turned back into its state. The state with the
// highest ticket becomes the leader. So a leader usually lies in the largest part of its class, and
// that part keeps its name. No ticket is 0.
__device__ u32 ticket_of(u32 state) { return (state + 1) * 0x9e3779b1u; }
__device__ u32 holder_of(u32 ticket) { return ticket * 0x0e8b2f51u - 1; }

__device__ u64 hash_of(const System &sys, u32 state) { return sys.hashes[state] & sys.hash_mask; }

// Enters `state` in the election for its hash, and returns the slot of that election.
__device__ u32 enter(const System &sys, u32 state) {
    u64 hash = hash_of(sys, state);
    u32 own = ticket_of(state), slots = 2 * sys.states;
    for (u32 slot = first_slot(hash, slots);; slot = next_slot(slot, slots)) {
        // Few states beat the best ticket so far, so most threads only read it.
        u32 best = ((volatile u32 *)sys.tickets)[slot];
        if (best == 0) best = atomicCAS(&sys.tickets[slot], 0, own);
        if (best == 0) return slot;
        if (hash_of(sys, holder_of(best)) == hash) {
            if (own > best) atomicMax(&sys.tickets[slot], own);
            return slot;
        }
    }
}

// A state whose hash differs from its leader's must move.
extern "C" __global__ void elect(System sys) {
    u32 state = thread_number();
    bool moves = false;
    if (state < sys.states) {
        moves = hash_of(sys, state) != hash_of(sys, sys.leaders[state]);
        sys.slots[state] = moves ? enter(sys, state) : STAYS;
    }
    u32 movers = __syncthreads_count(moves);
    if (threadIdx.x == 0 && movers > 0) atomicAdd(sys.count, movers);
}

extern "C" __global__ void adopt(System sys) {
    u32 state = thread_number();
    if (state < sys.states && sys.slots[state] != STAYS)
        sys.leaders[state] = holder_of(sys.tickets[sys.slots[state]]);
}

__device__ bool reaches(const System &sys, u32 state, u64 pair) {
    if (!is_heavy(sys, state)) {
        for (u32 t = sys.offsets[state]; t < sys.offsets[state + 1]; t++)
            if (pair_of(sys, t) == pair) return true;
        return false;
    }
    const u64 *set = sys.sets + 2 * sys.offsets[state];
    u32 slots = 2 * degree(sys, state);
    for (u32 slot = first_slot(hash_pair(pair), slots); set[slot] != 0; slot = next_slot(slot, slots))
        if (set[slot] == pair) return true;
    return false;
}

// A signature equals the leader's if it has the same size and the leader has each of its pairs.
extern "C" __global__ void verify_states(System sys) {
    u32 state = thread_number();
    if (state >= sys.states || sys.leaders[state] == state) return;
    u32 leader = sys.leaders[state];
    bool is_equal = sys.sizes[state] == sys.sizes[leader];
    if (!is_heavy(sys, state))
        for (u32 t = sys.offsets[state]; is_equal && t < sys.offsets[state + 1]; t++)
            is_equal = reaches(sys, leader, pair_of(sys, t));
    if (!is_equal) atomicOr(sys.count, 1);
}

extern "C" __global__ void verify_heavy(System sys) {
    u32 transition = thread_number();
    if (transition >= sys.transitions) return;
    u32 state = source_of(sys, transition);
    if (is_heavy(sys, state) && !reaches(sys, sys.leaders[state], pair_of(sys, transition)))
        atomicOr(sys.count, 1);
}
