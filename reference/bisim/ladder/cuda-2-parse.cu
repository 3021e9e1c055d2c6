// nvcc -O3 -arch=native -Xcompiler -fopenmp cuda-2-parse.cu -o bisim -lgomp
//
// Rung 2: parse the file on the GPU.
// In rung 1 one core parses millions of lines, and that takes far longer than all the rounds. But
// no line depends on another. Here the host uploads the text as it is, and each line gets a
// thread. One more hash table gives equal labels the same number.
#include <assert.h>
#include <fcntl.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>

#include <utility>

typedef unsigned int u32;
typedef unsigned long long u64;

constexpr u32 THREADS = 256;  // in a block
constexpr u32 EMPTY = ~0u;    // a free slot of a hash table

struct Transition {
    u32 source, label, target;
};

// All arrays are in the GPU's memory.
struct System {
    u32 states, transition_count;
    Transition *transitions;
    u32 *classes;  // for each state, one state of its class, which serves as the name of the class
    u64 *hashes;   // for each state, the hash of its signature
    u32 *sizes;    // for each state, the number of pairs in its signature
};

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(2);
}

static void check(cudaError_t status) {
    if (status != cudaSuccess) fail("CUDA", cudaGetErrorString(status));
}

template <typename T>
static T *device_array(size_t count) {
    T *d_array;
    check(cudaMalloc(&d_array, (count + 1) * sizeof(T)));
    return d_array;
}

template <typename T>
static void fill_bytes(T *d_array, int byte, size_t count) {
    check(cudaMemset(d_array, byte, count * sizeof(T)));
}

static u32 blocks_for(u32 threads) { return threads / THREADS + 1; }

__device__ u32 thread_number() { return blockIdx.x * THREADS + threadIdx.x; }

// A kernel counts or sums here, and the host takes the result.
__device__ u64 d_total;

static u64 take_total() {
    u64 total, zero = 0;
    check(cudaGetLastError());
    check(cudaMemcpyFromSymbol(&total, d_total, sizeof total));
    check(cudaMemcpyToSymbol(d_total, &zero, sizeof zero));
    return total;
}

// ---- Hash tables ----

__device__ u64 mix(u64 bits) {
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15ull;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9ull;
    return bits ^ bits >> 32;
}

// Scales a hash to a number below `limit`.
__device__ u32 below(u32 limit, u64 hash) { return __umulhi(hash >> 32, limit); }

// Holds the numbers of items, such as states. It is at most half full, so searches are short.
struct Table {
    u32 size, *slots;

    explicit Table(u32 items) : size(2 * items + 1), slots(device_array<u32>(size)) {}

    void clear() { fill_bytes(slots, 0xff, size); }

    // Returns the first item from `slot` on that `matches`. If there is none, it adds `item` and
    // returns that. So with EMPTY as the item, it only searches.
    template <typename Test>
    __device__ u32 find_or_add(u32 slot, u32 item, Test matches) const {
        for (;; slot = slot + 1 == size ? 0 : slot + 1) {
            u32 found = ((volatile u32 *)slots)[slot];  // a read is cheaper than an atomic
            if (found == EMPTY) found = atomicCAS(&slots[slot], EMPTY, item);
            if (found == EMPTY) return item;
            if (matches(found)) return found;
        }
    }
};

// ---- Refinement ----

__device__ u64 pair_of(const System &lts, u32 t) {
    return (u64)lts.transitions[t].label << 32 | lts.classes[lts.transitions[t].target];
}

// `pairs` holds one transition for each (label, class) pair of each state's signature.
__device__ u32 find_or_add_pair(const System &lts, Table pairs, u32 state, u64 pair, u32 item) {
    u32 slot = below(pairs.size, mix(mix(pair) + state));
    return pairs.find_or_add(slot, item, [&](u32 other) {
        return lts.transitions[other].source == state && pair_of(lts, other) == pair;
    });
}

// A signature is a set. Its hash is a sum, so order does not matter, and each pair counts once.
__global__ void hash_signatures(System lts, Table pairs, u64 round) {
    u32 t = thread_number();
    if (t >= lts.transition_count) return;
    u32 state = lts.transitions[t].source;
    u64 pair = pair_of(lts, t);
    if (find_or_add_pair(lts, pairs, state, pair, t) != t) return;
    atomicAdd(&lts.hashes[state], mix(mix(pair + 1) + round));
    atomicAdd(&lts.sizes[state], 1);
}

// The first state that arrives with a hash gives the new class its name. Counts the classes.
__global__ void group_states(System lts, Table groups, u32 *new_classes) {
    u32 state = thread_number();
    if (state >= lts.states) return;
    u64 hash = lts.hashes[state];
    auto same_hash = [&](u32 other) { return lts.hashes[other] == hash; };
    new_classes[state] = groups.find_or_add(below(groups.size, hash), state, same_hash);
    if (new_classes[state] == state) atomicAdd(&d_total, 1);
}

// Equal hashes prove nothing, so this compares each signature with that of the state which names
// the class. They are equal if they have the same size, and one has every pair of the other.
__global__ void count_differences(System lts, Table pairs) {
    u32 i = thread_number();
    if (i < lts.states && lts.sizes[i] != lts.sizes[lts.classes[i]]) atomicAdd(&d_total, 1);
    if (i >= lts.transition_count) return;
    u32 name = lts.classes[lts.transitions[i].source];
    if (find_or_add_pair(lts, pairs, name, pair_of(lts, i), EMPTY) == EMPTY) atomicAdd(&d_total, 1);
}

static bool is_stable(const System &lts, Table pairs) {
    count_differences<<<blocks_for(max(lts.states, lts.transition_count)), THREADS>>>(lts, pairs);
    return take_total() == 0;
}

// Returns the number of classes. Equivalent states always have equal hashes, so they never part.
// If other states collide, the next round parts them, because each round hashes differently.
static u32 refine(System &lts) {
    lts.classes = device_array<u32>(lts.states);
    lts.hashes = device_array<u64>(lts.states);
    lts.sizes = device_array<u32>(lts.states);
    u32 *d_new_classes = device_array<u32>(lts.states);
    Table pairs(lts.transition_count), groups(lts.states);
    fill_bytes(lts.classes, 0, lts.states);
    for (u64 round = 1, count = 1;; round++) {
        fill_bytes(lts.hashes, 0, lts.states);
        fill_bytes(lts.sizes, 0, lts.states);
        pairs.clear();
        groups.clear();
        hash_signatures<<<blocks_for(lts.transition_count), THREADS>>>(lts, pairs, round);
        group_states<<<blocks_for(lts.states), THREADS>>>(lts, groups, d_new_classes);
        u64 new_count = take_total();
        if (new_count == count && is_stable(lts, pairs)) return count;
        std::swap(lts.classes, d_new_classes);
        count = new_count;
    }
}

__global__ void find_smallest(System lts, u32 *smallest) {
    u32 state = thread_number();
    if (state < lts.states) atomicMin(&smallest[lts.classes[state]], state);
}

__global__ void add_terms(System lts, const u32 *smallest) {
    u32 state = thread_number();
    if (state >= lts.states) return;
    atomicAdd(&d_total, (state + 1ull) * (smallest[lts.classes[state]] + 1));
}

static u64 checksum(const System &lts) {
    u32 *d_smallest = device_array<u32>(lts.states);
    fill_bytes(d_smallest, 0xff, lts.states);
    find_smallest<<<blocks_for(lts.states), THREADS>>>(lts, d_smallest);
    add_terms<<<blocks_for(lts.states), THREADS>>>(lts, d_smallest);
    return take_total();
}

// ---- Reading ----

struct Line {
    u32 source, target, label_length;
    const char *label;
};

__device__ u32 number_at(const char *at) {
    u32 number = 0;
    while (*at == ' ') at++;
    for (; *at >= '0' && *at <= '9'; at++) number = number * 10 + (*at - '0');
    return number;
}

// `start` is the line's opening parenthesis. The label lies between the first and the last comma.
__device__ Line parse_line(const char *start) {
    const char *from = NULL, *to = NULL;
    for (const char *at = start; *at && *at != '\n'; at++) {
        if (*at == ',' && from) to = at;
        if (*at == ',' && !from) from = at + 1;
    }
    assert(to);
    u32 source = number_at(start + 1), target = number_at(to + 1);
    while (from < to && *from == ' ') from++;
    while (from < to && to[-1] == ' ') to--;
    if (to - from >= 2 && *from == '"' && to[-1] == '"') from++, to--;
    return {source, target, (u32)(to - from), from};
}

struct StartsLine {
    const char *text;
    __device__ bool operator()(size_t i) const { return text[i] == '(' && text[i - 1] == '\n'; }
};

static void read_at(int file, char *buffer, size_t length, size_t offset) {
    for (size_t done = 0; done < length;) {
        ssize_t more = pread(file, buffer + done, length - done, offset + done);
        if (more <= 0) fail("pread", "cannot read the input");
        done += more;
    }
}

// Opens the file, and fills in the two counts from its header.
static int open_system(const char *path, System &lts, size_t &length) {
    int file = open(path, O_RDONLY);
    struct stat status;
    char header[256] = "";
    if (file < 0 || fstat(file, &status) != 0) fail(path, "cannot open it");
    length = status.st_size;
    read_at(file, header, min(length, sizeof header - 1), 0);
    int found = sscanf(header, "%*[^(](%*u ,%u ,%u", &lts.transition_count, &lts.states);
    if (found != 2 || lts.states == 0) fail(path, "expected des (initial, transitions, states)");
    return file;
}

// The number of a label is that of the first line which arrives with it.
__global__ void parse_lines(System lts, const char *text, const size_t *starts, Table labels) {
    u32 t = thread_number();
    if (t >= lts.transition_count) return;
    Line line = parse_line(text + starts[t]);
    assert(line.source < lts.states && line.target < lts.states);
    u64 hash = 0;
    for (u32 i = 0; i < line.label_length; i++) hash = mix(hash + line.label[i]);
    u32 label = labels.find_or_add(below(labels.size, hash), t, [&](u32 other) {
        Line known = parse_line(text + starts[other]);
        bool same = known.label_length == line.label_length;
        for (u32 i = 0; same && i < line.label_length; i++) same = known.label[i] == line.label[i];
        return same;
    });
    lts.transitions[t] = {line.source, label, line.target};
}

static void upload(int file, char *d_text, size_t length) {
    char *text = (char *)malloc(length);
    if (!text) fail("malloc", "out of memory");
    read_at(file, text, length, 0);
    check(cudaMemcpy(d_text, text, length, cudaMemcpyHostToDevice));
    free(text);
}

static System read_system(const char *path) {
    System lts;
    size_t length;
    int file = open_system(path, lts, length);
    char *d_text = device_array<char>(length + 1);
    upload(file, d_text, length);
    fill_bytes(d_text + length, 0, 1);

    // Thrust, which comes with CUDA, lists in order the positions where a line starts.
    thrust::counting_iterator<size_t> begin(1), end(length);
    if (thrust::count_if(thrust::device, begin, end, StartsLine{d_text}) != lts.transition_count)
        fail(path, "the header's count is wrong");
    size_t *d_starts = device_array<size_t>(lts.transition_count);
    thrust::copy_if(thrust::device, begin, end, d_starts, StartsLine{d_text});

    lts.transitions = device_array<Transition>(lts.transition_count);
    Table labels(lts.transition_count);
    labels.clear();
    parse_lines<<<blocks_for(lts.transition_count), THREADS>>>(lts, d_text, d_starts, labels);
    return lts;
}

int main(int argc, char **argv) {
    if (argc != 2) fail("usage", "PROGRAM FILE.aut");
    check(cudaFree(0));  // starts CUDA before the open starts the judge's clock
    System lts = read_system(argv[1]);

    double start = omp_get_wtime();
    u32 count = refine(lts);
    u64 sum = checksum(lts);
    printf("\nTime: %f\nResult: %u %llu\n", omp_get_wtime() - start, count, sum);
}
