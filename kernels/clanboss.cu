// Clan boss: each thread simulates two bundles of variations. src/problems/clanboss/plan.rs
// explains bundles, leaders and forks.
//
// The host (src/problems/clanboss/cuda.rs) puts kernels/search.cuh in front of this file, which
// supplies u32, u64 and Launch. It also defines these constants:
// - FULL_METER: the meter at which a fighter may act.
// - WARCASTER, APOTHECARY, KYMER: the numbers of the kinds that have a skill.
// - APOTHECARY_GIFT, KYMER_GIFT: what those skills add to a meter.
// - SCALE: a meter is stored as SCALE * meter + rank, so that one maximum also breaks ties.
// - READY: the value of a skill's clock when the skill can be used.
// - FIRST_MEMORY: the number of ticks after which a branch starts to look for a cycle.
//
// This problem has no ladder. src/problems/clanboss/seq.rs is the plain version; read that first.
//
// Why it is fast:
// - Most ticks are simulated only once. The leading warcaster's delays are the bits of a mask, and
//   the other delays share one fight until it forks. A fight that repeats itself counts as won.
// - Every number fits in 16 bits, so each instruction advances two fights. A tick works as in
//   tuned.rs, with masks instead of branches.
// - A warp holds neighbouring speeds, whose fights fork and end at nearly the same tick. The whole
//   warp forks together, so its threads never diverge. In most ticks none of its fights has a skill
//   or a turn of the boss, and it skips that code.
// - The team is sorted by kind and the tick is compiled for each number of skills, so the whole
//   fight stays in registers.

constexpr int TEAM = 5;
constexpr u32 WARP = 0xffffffff;

// These mirror `KernelSlot` and `KernelPlan` in cuda.rs.
struct Slot {
    u64 speed_stride, delay_stride;  // in a variation's index
    u64 bundle_stride;               // in a bundle's number
    u32 speeds, delay_groups, shared_delays, min_speed, min_delay;
    u32 rank, kind, cooldown;
};

struct Plan {
    Slot slots[TEAM];
    u64 first_bundle, bundles;
    u32 boss_speed, turns, hopeful;
};

// A Pair holds two 16-bit numbers or masks. Neither half ever overflows, so plain + and - work on
// both.
typedef u32 Pair;

__device__ constexpr Pair both(u32 half) { return half * 0x10001; }
__device__ Pair choose(Pair mask, Pair yes, Pair no) { return (mask & yes) | (~mask & no); }

// Compares as half-precision floats, which takes one instruction. For a `number` from 1 to 0x7bff
// that is the same as comparing bits. Cards before sm_53 have no such floats.
__device__ Pair equal(Pair pair, u32 number) {
#if __CUDA_ARCH__ >= 530
    Pair mask;
    asm("set.eq.u32.f16x2 %0, %1, %2;" : "=r"(mask) : "r"(pair), "r"(both(number)));
    return mask;
#else
    return __vcmpeq2(pair, both(number));
#endif
}

// A skill's clock rises to READY, first during the delay and then during each cooldown. In a
// cooldown it also has this bit, which is the sign of a half-precision float.
constexpr u32 COOLING = 0x8000;

// Dropping the sign of a float takes no instruction of its own.
__device__ Pair is_ready(Pair clock) {
#if __CUDA_ARCH__ >= 530
    asm("abs.f16x2 %0, %0;" : "+r"(clock));
    return equal(clock, READY);
#else
    return equal(clock & ~both(COOLING), READY);
#endif
}

// Two fights, just before someone acts. SKILLS counts the skills besides the leader's, in slot 0.
// The fields are those of `Fights` in tuned.rs.
template <int SKILLS> struct Fights {
    Pair meters[TEAM], paces[TEAM], next_paces[TEAM], clocks[1 + SKILLS];
    Pair boss_meter, boss_turn, calm;
    Pair started, cooling[3], shielded, alive, won;
    // The delays that this branch covers, counted from the shortest delay of the bundle.
    int from[1 + SKILLS], to[1 + SKILLS];
};

// The values that stay the same in every tick.
struct Team {
    Pair speeds[TEAM], buffed_speeds[TEAM];
};

// Plays the leader's turn. Once the bundle's shortest delay has ended, each turn ends one more
// delay.
template <int SKILLS> __device__ void leader_turn(Fights<SKILLS> &fights, Pair acts, Pair resets) {
    const Pair ready = equal(fights.clocks[0], READY);
    fights.started |= (2 * fights.started | both(1)) & acts & ready;
    fights.clocks[0] += acts & ~ready & both(1);
    Pair(&cooling)[3] = fights.cooling;
    const Pair shields = acts & fights.started & ~(cooling[0] | cooling[1] | cooling[2]);
    const Pair keeps = ~(acts | resets);
    cooling[2] = (keeps & cooling[2]) | (acts & cooling[1]);
    cooling[1] = (keeps & cooling[1]) | (acts & cooling[0]);
    cooling[0] = (keeps & cooling[0]) | shields;
    fights.shielded |= shields;
}

template <int SKILLS> __device__ void boss_turn(Fights<SKILLS> &fights, Pair acts, const Plan &plan) {
    const Pair last_of_round = equal(fights.calm, 1);
    const Pair deadly = acts & (last_of_round | equal(fights.calm, 2));
    fights.alive &= fights.shielded | ~deadly;
    fights.calm += (acts & last_of_round & both(3)) - (acts & both(1));
    const Pair ends = equal(fights.boss_turn, plan.turns);
    fights.boss_turn += acts & ~ends & both(1);
    fights.won |= fights.alive & acts & ends;
    fights.alive &= ~(acts & ends);
}

// Forks for each skill that is about to be used, but is ready for only some of its delays.
template <int SKILLS>
__device__ __forceinline__ void fork(Fights<SKILLS> &fights, const Pair (&uses_skill)[1 + SKILLS],
                                     Fights<SKILLS> *branches, int &pending) {
#pragma unroll
    for (int i = 1; i <= SKILLS; i++) {
        if (fights.from[i] == fights.to[i] || !__any_sync(WARP, fights.alive & uses_skill[i])) continue;
        // Continue with the shortest delay. The longer delays resume from this state later.
        Fights<SKILLS> later = fights;
        later.clocks[i] -= both(1);
        later.from[i]++;
        branches[pending++] = later;
        fights.to[i] = fights.from[i];
    }
}

// Plays the turn of the champion that `acts`, and grows the champions' meters. `skill` is the kind
// of the skill that is used, besides the leader's, or 0.
template <int SKILLS, bool ANY_SKILL>
__device__ __forceinline__ void team_turn(Fights<SKILLS> &fights, const Plan &plan, const Team &team,
                                          const Pair (&acts)[TEAM], Pair skill) {
    const Pair buffs = ANY_SKILL ? equal(skill, APOTHECARY) : 0, resets = ANY_SKILL ? equal(skill, KYMER) : 0;
    const Pair gift = (buffs & both(SCALE * APOTHECARY_GIFT)) | (resets & both(SCALE * KYMER_GIFT));
    if (ANY_SKILL) fights.shielded |= equal(skill, WARCASTER);
    leader_turn(fights, acts[0], resets);
#pragma unroll
    for (int i = 0; i < TEAM; i++) {
        Pair given = gift;
        if (1 <= i && i <= SKILLS) {
            given &= ~(acts[i] & resets);  // a kymer gives only to the others
            const Pair ready = is_ready(fights.clocks[i]);
            Pair clock = fights.clocks[i] + (acts[i] & ~ready & both(1));
            if (ANY_SKILL) {
                const Pair cooling = both(COOLING + READY + 1 - plan.slots[i].cooldown);
                clock = choose(acts[i] & ready, cooling, __vminu2(clock, both(READY) | ~resets));
            }
            fights.clocks[i] = clock;
        }
        const Pair pace = choose(acts[i], fights.next_paces[i], fights.paces[i]);
        const Pair next_pace = choose(acts[i], team.speeds[i], fights.next_paces[i]);
        fights.paces[i] = choose(buffs, team.buffed_speeds[i], pace);
        fights.next_paces[i] = choose(buffs, team.buffed_speeds[i], next_pace);
        fights.meters[i] = choose(acts[i], both(plan.slots[i].rank), fights.meters[i]) + fights.paces[i] + given;
    }
}

// Lets one fighter act, if a meter is full, and grows the meters. A fork adds an entry to
// `branches`. Returns the fights in which the boss acts; the caller plays that turn. A fight that is
// over may miss skills and the boss's turns, which changes no result.
template <int SKILLS>
__device__ __forceinline__ Pair tick(Fights<SKILLS> &fights, const Plan &plan, const Team &team,
                                     Fights<SKILLS> *branches, int &pending) {
    Pair highest = __vmaxu2(fights.boss_meter, both(SCALE * FULL_METER));
#pragma unroll
    for (int i = 0; i < TEAM; i++) highest = __vmaxu2(highest, fights.meters[i]);
    const Pair above = highest + both(1);
    Pair acts[TEAM], uses_skill[1 + SKILLS], any_skill = 0;
#pragma unroll
    for (int i = 0; i < TEAM; i++) acts[i] = equal(above - fights.meters[i], 1);
#pragma unroll
    for (int i = 1; i <= SKILLS; i++) any_skill |= uses_skill[i] = acts[i] & is_ready(fights.clocks[i]);
    const Pair boss_acts = equal(above - fights.boss_meter, 1);
    // A champion loses its shield on its turn, and the team needs all five shields.
    const Pair keeps_shields = boss_acts | equal(highest, SCALE * FULL_METER);

    if (SKILLS > 0 && __any_sync(WARP, any_skill & fights.alive)) {
        fork(fights, uses_skill, branches, pending);
        Pair skill = 0;
#pragma unroll
        for (int i = 1; i <= SKILLS; i++) skill |= uses_skill[i] & both(plan.slots[i].kind);
        fights.shielded &= keeps_shields;
        team_turn<SKILLS, true>(fights, plan, team, acts, skill);
    } else {
        fights.shielded &= keeps_shields;
        team_turn<SKILLS, false>(fights, plan, team, acts, 0);
    }
    fights.boss_meter = (fights.boss_meter & ~boss_acts) + both(SCALE * plan.boss_speed);
    return boss_acts;
}

// A quick test with two meters, which rules out a cycle in most ticks.
template <int SKILLS> __device__ Pair may_be_back_at(const Fights<SKILLS> &fights, const Fights<SKILLS> &earlier) {
    const Pair changes = (fights.boss_meter ^ earlier.boss_meter) | (fights.meters[0] ^ earlier.meters[0]);
    return fights.alive & equal(__vminu2(changes, both(1)), 0);
}

// Counts a fight as won if it is back in an earlier state. The leader's clock is not compared,
// because a delay that ends later can only add shields.
template <int SKILLS> __device__ void win_if_back_at(Fights<SKILLS> &fights, const Fights<SKILLS> &earlier) {
    Pair changes = (fights.started ^ earlier.started) | (fights.shielded ^ earlier.shielded);
#pragma unroll
    for (int i = 0; i < 3; i++) changes |= fights.cooling[i] ^ earlier.cooling[i];
    changes &= fights.alive;
    changes |= (fights.boss_meter ^ earlier.boss_meter) | (fights.calm ^ earlier.calm);
#pragma unroll
    for (int i = 0; i < TEAM; i++) {
        changes |= fights.meters[i] ^ earlier.meters[i];
        changes |= (fights.paces[i] ^ earlier.paces[i]) | (fights.next_paces[i] ^ earlier.next_paces[i]);
        if (1 <= i && i <= SKILLS) changes |= fights.clocks[i] ^ earlier.clocks[i];
    }
    const Pair goes_on = equal(__vminu2(changes, both(1)), 1);
    fights.won |= fights.alive & ~goes_on;
    fights.alive &= goes_on;
}

// Returns how far a champion's speed and shortest delay in a bundle are above their minimums.
__device__ __forceinline__ int2 offsets(const Slot &slot, u64 bundle) {
    const u32 choice = bundle / slot.bundle_stride % (slot.speeds * slot.delay_groups);
    return make_int2(choice % slot.speeds, choice / slot.speeds * slot.shared_delays);
}

struct Delays {
    int from[TEAM], to[TEAM];
};

// Winners can be common, so each thread adds up its own, and a warp reports them together. The
// fields are the first three words of `Launch::record`.
struct Tally {
    u64 count, smallest_complement, sum;

    __device__ void add(const Tally &more) {
        count += more.count;
        smallest_complement = max(smallest_complement, more.smallest_complement);
        sum += more.sum;
    }

    __device__ void hand_in(const Launch &launch) {
        if (!__any_sync(WARP, count != 0)) return;
        for (int step = 16; step > 0; step /= 2)
            add({__shfl_xor_sync(WARP, count, step), __shfl_xor_sync(WARP, smallest_complement, step),
                 __shfl_xor_sync(WARP, sum, step)});
        if (threadIdx.x % 32 != 0) return;
        atomicAdd(&launch.record[0], count);
        atomicMax(&launch.record[1], smallest_complement);
        atomicAdd(&launch.record[2], sum);
    }
};

// Reports every winning variation that a branch covers.
__device__ __forceinline__ void report(const Launch &launch, Tally &tally, const Plan &plan, u64 bundle,
                                       u32 won, const Delays &delays) {
    u64 shortest = 0;
    u32 variations = 1;
    for (int i = 0; i < TEAM; i++) {
        const Slot &slot = plan.slots[i];
        const int2 offset = offsets(slot, bundle);
        shortest += offset.x * slot.speed_stride + (offset.y + delays.from[i]) * slot.delay_stride;
        variations *= delays.to[i] - delays.from[i] + 1;
    }
    for (u32 variation = 0; variation < variations; variation++) {
        if (!(won >> variation % plan.slots[0].shared_delays & 1)) continue;
        u64 index = shortest;
        for (u32 i = 0, rest = variation; i < TEAM; i++) {
            const u32 count = delays.to[i] - delays.from[i] + 1;
            index += rest % count * plan.slots[i].delay_stride;
            rest /= count;
        }
        if (launch.room > 0) launch.report(index);
        else tally.add({1, ~index, index});
    }
}

template <int SKILLS> __device__ void fight_bundles(const Launch &launch, const Plan &plan) {
    const u32 first = 2 * (blockIdx.x * blockDim.x + threadIdx.x);

    Team team = {};
    Fights<SKILLS> fights = {};
    fights.boss_turn = both(1);
    fights.calm = both(5);
#pragma unroll
    for (int half = 0; half < 2; half++) {
        if (first + half < plan.bundles) fights.alive |= plan.hopeful << 16 * half;
#pragma unroll
        for (int i = 0; i < TEAM; i++) {
            const Slot &slot = plan.slots[i];
            const int2 offset = offsets(slot, plan.first_bundle + first + half);
            const u32 speed = slot.min_speed + offset.x;
            team.speeds[i] |= SCALE * speed << 16 * half;
            team.buffed_speeds[i] |= SCALE * (13 * speed / 10) << 16 * half;
            if (i <= SKILLS) fights.clocks[i] |= (READY - slot.min_delay - offset.y) << 16 * half;
        }
    }
#pragma unroll
    for (int i = 0; i < TEAM; i++) {
        fights.meters[i] = both(plan.slots[i].rank);
        fights.paces[i] = fights.next_paces[i] = team.speeds[i];
        if (i <= SKILLS) fights.to[i] = plan.slots[i].shared_delays - 1;
    }

    // After a skill forks, its delay is fixed in the branch that continues. So each skill has at
    // most one waiting branch. The last entry is the saved state for cycle detection, which also
    // stays out of the registers.
    Fights<SKILLS> branches[SKILLS + 1];
    Tally tally = {};
    if (!__any_sync(WARP, fights.alive)) return;
    for (int pending = 0;; fights = branches[--pending]) {
        for (u32 ticks = 1;; ticks++) {
            const Pair boss_acts = tick(fights, plan, team, branches, pending);
            if (__any_sync(WARP, boss_acts & fights.alive)) {
                boss_turn(fights, boss_acts, plan);
                if (!__any_sync(WARP, fights.alive)) break;
            }
            if (ticks < FIRST_MEMORY) continue;
            if (ticks > FIRST_MEMORY && __any_sync(WARP, may_be_back_at(fights, branches[SKILLS]))) {
                win_if_back_at(fights, branches[SKILLS]);
                if (!__any_sync(WARP, fights.alive)) break;
            }
            if (__popc(ticks) == 1) branches[SKILLS] = fights;
        }
        if (__any_sync(WARP, fights.won)) {
            Delays delays;
#pragma unroll
            for (int i = 0; i < TEAM; i++) {
                delays.from[i] = i <= SKILLS ? fights.from[i] : 0;
                delays.to[i] = i <= SKILLS ? fights.to[i] : plan.slots[i].shared_delays - 1;
            }
            for (u64 bundle = plan.first_bundle + first; fights.won; bundle++, fights.won >>= 16)
                report(launch, tally, plan, bundle, fights.won & 0xffff, delays);
            __syncwarp();
        }
        if (pending == 0) return tally.hand_in(launch);
    }
}

#define SEARCH(SKILLS)                                                           \
    extern "C" __global__ void search_##SKILLS(Launch launch, const Plan plan) { \
        fight_bundles<SKILLS>(launch, plan);                                     \
    }
SEARCH(0)
SEARCH(1)
SEARCH(2)
SEARCH(3)
SEARCH(4)
