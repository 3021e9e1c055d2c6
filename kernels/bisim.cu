// Computes strong bisimulation by rounds of signature refinement.
//
// The host (src/problems/bisim/cuda.rs) defines these constants in front of this file:
// - MAX_LIGHT_DEGREE: the most transitions that a state may have without being *heavy*.
// - SAMPLE_STEP: the ranking of the labels looks at every so many transitions.
//
// Simpler programs that compile alone are in reference/bisim/ladder/. Read those first.
//
// Why it is fast: a round splits every class by every other at once. So a real system needs tens of
// rounds, not one for each class, and the host reads back only two numbers in each round. Nothing is
// sorted: the hash of a signature is the sum of the hashes of its distinct pairs, and a lock-free
// table groups the states with equal hashes. A *heavy* state, which has many transitions, gets one
// thread for each of them, so it does not delay the round. A deep system is first split by paths,
// as src/problems/bisim/paths.rs explains.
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
    u32 *count;          // [2] the states that moved, and the new classes; or what a kernel says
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
    if (state == 0) sys.count[0] = sys.count[1] = 0;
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
    bool leads = false;
    if (state < sys.states && sys.slots[state] != STAYS) {
        sys.leaders[state] = holder_of(sys.tickets[sys.slots[state]]);
        leads = sys.leaders[state] == state;
    }
    u32 leaders = __syncthreads_count(leads);
    if (threadIdx.x == 0 && leaders > 0) atomicAdd(&sys.count[1], leaders);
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
// These two kernels set count[0] if one differs.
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

// The kernels below follow paths, and run in the order in which they stand.
struct Paths {
    u32 *uses;           // [labels] how often each label leads to another state
    u64 *best;           // [states] the rank of each state's best label
    u32 *next;           // [states] a successor by that label
    bool *has_forked;    // [states] whether that label leads to several classes
    uint2 *jumps;        // [states] the hash of a part of the path, and the state after that part
    uint2 *doubled;      // [states] the same for twice the length
    uint2 *assumptions;  // [transitions] pairs of states that are taken to be equivalent
};

__device__ u64 rank_of(const System &sys, const Paths &paths, u32 transition) {
    return (u64)paths.uses[sys.labels[transition]] << 32 | (sys.labels[transition] + 1);
}

// Returns whether `transition` exists and has the best label of its source, which is then `state`.
__device__ bool is_followed(const System &sys, const Paths &paths, u32 transition, u32 &state) {
    if (transition >= sys.transitions) return false;
    state = source_of(sys, transition);
    return rank_of(sys, paths, transition) == paths.best[state];
}

extern "C" __global__ void count_uses(System sys, Paths paths) {
    u32 transition = thread_number() * SAMPLE_STEP;
    if (transition < sys.transitions && sys.targets[transition] != source_of(sys, transition))
        atomicAdd(&paths.uses[sys.labels[transition]], 1);
}

extern "C" __global__ void choose_labels(System sys, Paths paths) {
    u32 transition = thread_number();
    if (transition >= sys.transitions) return;
    u64 rank = rank_of(sys, paths, transition), *best = &paths.best[source_of(sys, transition)];
    if (rank > *(volatile u64 *)best) atomicMax(best, rank);
}

// If several transitions have the best label, any one of them wins.
extern "C" __global__ void choose_successors(System sys, Paths paths) {
    u32 transition = thread_number(), state;
    if (is_followed(sys, paths, transition, state)) paths.next[state] = sys.targets[transition];
}

extern "C" __global__ void start_paths(System sys, Paths paths) {
    u32 state = thread_number();
    if (state < sys.states)
        paths.jumps[state] = make_uint2(sys.leaders[state], degree(sys, state) > 0 ? paths.next[state] : state);
}

extern "C" __global__ void end_forked_paths(System sys, Paths paths) {
    u32 transition = thread_number(), state;
    if (is_followed(sys, paths, transition, state) &&
        sys.leaders[sys.targets[transition]] != sys.leaders[paths.next[state]])
        paths.jumps[state].y = state, paths.has_forked[state] = true;
}

// Counts the assumptions in count[0]. A path that ended at a fork assumes nothing.
extern "C" __global__ void list_assumptions(System sys, Paths paths) {
    u32 transition = thread_number(), state;
    if (!is_followed(sys, paths, transition, state)) return;
    u32 next = paths.next[state], other = sys.targets[transition];
    if (other != next && !paths.has_forked[state])
        paths.assumptions[atomicAdd(sys.count, 1)] = make_uint2(next, other);
}

// Sets count[0] if any path has not ended yet.
extern "C" __global__ void double_paths(System sys, Paths paths) {
    u32 state = thread_number();
    bool goes_on = false;
    if (state < sys.states) {
        uint2 near = paths.jumps[state], far = paths.jumps[near.y];
        paths.doubled[state] = make_uint2(hash_pair(~((u64)near.x << 32 | far.x)), far.y);
        goes_on = far.y != near.y;
    }
    if (__syncthreads_or(goes_on) && threadIdx.x == 0) sys.count[0] = 1;
}

// Sets count[1] if an assumption has proved wrong. The entries after the last are (0, 0).
extern "C" __global__ void test_assumptions(System sys, Paths paths) {
    if (thread_number() >= sys.transitions) return;
    uint2 pair = paths.assumptions[thread_number()];
    if (paths.jumps[pair.x].x != paths.jumps[pair.y].x) sys.count[1] = 1;
}

// Prepares an election, as `hash_states` does.
extern "C" __global__ void hash_paths(System sys, Paths paths) {
    u32 state = thread_number();
    if (state >= sys.states) return;
    sys.hashes[state] = (u64)paths.jumps[state].x << 32 | sys.leaders[state];
    sys.tickets[2 * state] = sys.tickets[2 * state + 1] = 0;
}
