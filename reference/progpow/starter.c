/* ProgPoW: a correct sequential program to start from. The rules are in statement.md, whose
 * sections the comments name.
 * Usage: PROGRAM BLOCK DATASET JOB_FILE */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LANES = 16, REGISTERS = 32, ROUNDS = 64, STEPS = 33, ROW_WORDS = 64, TABLE_WORDS = 4096 };
#define FNV_BASIS 0x811c9dc5u

/* r[dst] = fold(r[dst], value, how). The value is table[r[a]], calc(r[a], r[b], op) or word a of
 * the lane's share of the row. */
typedef enum { TABLE, ARITHMETIC, ROW } Source;
typedef struct {
    Source source;
    uint32_t a, b, op, dst, how;
} Step;

typedef struct {
    uint32_t *words;
    uint32_t rows;
} Dataset;

typedef struct {
    uint32_t header[8];
    uint64_t start, attempts, target;
} Job;

typedef struct {
    uint64_t count, first, sum;
} Tally;

/* ==== PARALLELISE FROM HERE ==== */

static uint32_t fnv1a(uint32_t hash, uint32_t word) { return (hash ^ word) * 0x01000193u; }
static uint32_t rotl(uint32_t x, uint32_t n) { return x << n % 32 | x >> (0 - n) % 32; }
static uint32_t rotr(uint32_t x, uint32_t n) { return rotl(x, 0 - n); }
static uint32_t leading_zeros(uint32_t x) { return x ? (uint32_t)__builtin_clz(x) : 32; }

/* Section 2 */
static void keccak_f800(uint32_t cells[25]) {
    static const uint32_t rotations[25] = {0,  1,  62, 28, 27, 36, 44, 6,  55, 20, 3,  10, 43,
                                           25, 39, 41, 45, 15, 21, 8,  18, 2,  61, 56, 14};
    static const uint32_t constants[22] = {
        0x00000001, 0x00008082, 0x0000808a, 0x80008000, 0x0000808b, 0x80000001, 0x80008081, 0x00008009,
        0x0000008a, 0x00000088, 0x80008009, 0x8000000a, 0x8000808b, 0x0000008b, 0x00008089, 0x00008003,
        0x00008002, 0x00000080, 0x0000800a, 0x8000000a, 0x80008081, 0x00008080};
    for (int round = 0; round < 22; round++) {
        uint32_t columns[5], moved[5][5];
        for (int x = 0; x < 5; x++)
            columns[x] = cells[x] ^ cells[x + 5] ^ cells[x + 10] ^ cells[x + 15] ^ cells[x + 20];
        for (int x = 0; x < 5; x++) {
            uint32_t parity = columns[(x + 4) % 5] ^ rotl(columns[(x + 1) % 5], 1);
            for (int y = 0; y < 5; y++)
                moved[(2 * x + 3 * y) % 5][y] = rotl(cells[x + 5 * y] ^ parity, rotations[x + 5 * y]);
        }
        for (int y = 0; y < 5; y++)
            for (int x = 0; x < 5; x++)
                cells[x + 5 * y] = moved[y][x] ^ (~moved[y][(x + 1) % 5] & moved[y][(x + 2) % 5]);
        cells[0] ^= constants[round];
    }
}

/* Section 6 */
typedef struct {
    uint32_t z, w, s, c;
} Generator;

static Generator gen(uint32_t a, uint32_t b, uint32_t d, uint32_t e) {
    Generator g;
    g.z = fnv1a(FNV_BASIS, a);
    g.w = fnv1a(g.z, b);
    g.s = fnv1a(g.w, d);
    g.c = fnv1a(g.s, e);
    return g;
}

static uint32_t draw(Generator *g) {
    g->z = 36969 * (g->z & 0xffff) + (g->z >> 16);
    g->w = 18000 * (g->w & 0xffff) + (g->w >> 16);
    g->s ^= g->s << 17;
    g->s ^= g->s >> 13;
    g->s ^= g->s << 5;
    g->c = 69069 * g->c + 1234567;
    return (((g->z << 16) + g->w) ^ g->c) + g->s;
}

/* Section 7 */
static uint32_t fold(uint32_t x, uint32_t y, uint32_t how) {
    switch (how % 4) {
    case 0: return 33 * x + y;
    case 1: return 33 * (x ^ y);
    case 2: return rotl(x, 1 + (how >> 16) % 31) ^ y;
    default: return rotr(x, 1 + (how >> 16) % 31) ^ y;
    }
}

static uint32_t calc(uint32_t x, uint32_t y, uint32_t op) {
    switch (op % 11) {
    case 0: return x + y;
    case 1: return x * y;
    case 2: return (uint32_t)((uint64_t)x * y >> 32);
    case 3: return x < y ? x : y;
    case 4: return rotl(x, y);
    case 5: return rotr(x, y);
    case 6: return x & y;
    case 7: return x | y;
    case 8: return x ^ y;
    case 9: return leading_zeros(x) + leading_zeros(y);
    default: return (uint32_t)(__builtin_popcount(x) + __builtin_popcount(y));
    }
}

/* Sections 8 and 9 */
static uint64_t score(const Step *program, const Dataset *dataset, const Job *job, uint64_t nonce) {
    uint32_t opening[25] = {0}, closing[25] = {0}, r[REGISTERS][LANES], condensed[LANES];
    memcpy(opening, job->header, sizeof job->header);
    opening[8] = (uint32_t)nonce;
    opening[9] = (uint32_t)(nonce >> 32);
    opening[10] = 0x00000001;
    opening[18] = 0x80008081;
    keccak_f800(opening);

    for (uint32_t lane = 0; lane < LANES; lane++) {
        Generator g = gen(opening[0], opening[1], lane, lane);
        for (int i = 0; i < REGISTERS; i++) r[i][lane] = draw(&g);
    }

    for (int round = 0; round < ROUNDS; round++) {
        const uint32_t *row = dataset->words + (size_t)(r[0][round % LANES] % dataset->rows) * ROW_WORDS;
        for (int i = 0; i < STEPS; i++) {
            const Step step = program[i];
            for (int lane = 0; lane < LANES; lane++) {
                uint32_t value;
                if (step.source == TABLE) value = dataset->words[r[step.a][lane] % TABLE_WORDS];
                else if (step.source == ROW) value = row[4 * ((lane ^ round) % LANES) + step.a];
                else value = calc(r[step.a][lane], r[step.b][lane], step.op);
                r[step.dst][lane] = fold(r[step.dst][lane], value, step.how);
            }
        }
    }

    for (int lane = 0; lane < LANES; lane++) {
        condensed[lane] = FNV_BASIS;
        for (int i = 0; i < REGISTERS; i++) condensed[lane] = fnv1a(condensed[lane], r[i][lane]);
    }
    for (int j = 0; j < 8; j++) {
        closing[j] = opening[j];
        closing[8 + j] = fnv1a(fnv1a(FNV_BASIS, condensed[j]), condensed[j + 8]);
    }
    closing[17] = 0x00000001;
    closing[24] = 0x80008081;
    keccak_f800(closing);
    return (uint64_t)__builtin_bswap32(closing[0]) << 32 | __builtin_bswap32(closing[1]);
}

static Tally search(const Step *program, const Dataset *dataset, const Job *job) {
    Tally tally = {0, UINT64_MAX, 0};
    for (uint64_t i = 0; i < job->attempts; i++) {
        uint64_t nonce = job->start + i;
        if (score(program, dataset, job, nonce) >= job->target) continue;
        tally.count++;
        if (nonce < tally.first) tally.first = nonce;
        tally.sum += nonce;
    }
    return tally;
}

/* ==== PARALLELISE UP TO HERE ==== */

static void exchange(uint32_t *one, uint32_t *other) {
    uint32_t kept = *one;
    *one = *other;
    *other = kept;
}

/* Section 7 */
static void make_program(uint32_t period, Step program[STEPS]) {
    Generator g = gen(period, 0, period, 0);
    uint32_t destinations[REGISTERS], sources[REGISTERS];
    for (uint32_t i = 0; i < REGISTERS; i++) destinations[i] = sources[i] = i;
    for (uint32_t i = REGISTERS - 1; i > 0; i--) {
        exchange(&destinations[i], &destinations[draw(&g) % (i + 1)]);
        exchange(&sources[i], &sources[draw(&g) % (i + 1)]);
    }

    const uint32_t *next = destinations;
    for (int i = 0; i < 18; i++) {
        if (i < 11) {
            Step table = {TABLE, sources[i], 0, 0, *next++, draw(&g)};
            *program++ = table;
        }
        uint32_t pair = draw(&g) % 992, a = pair % 32, b = pair / 32;
        uint32_t op = draw(&g);
        Step arithmetic = {ARITHMETIC, a, b + (b >= a), op, *next++, draw(&g)};
        *program++ = arithmetic;
    }
    for (uint32_t word = 0; word < 4; word++) {
        Step tail = {ROW, word, 0, 0, word == 0 ? 0 : *next++, draw(&g)};
        *program++ = tail;
    }
}

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(2);
}

static Dataset read_dataset(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) fail(path, "cannot open it");
    size_t bytes = (size_t)ftell(file);
    if (bytes % (4 * ROW_WORDS) != 0 || bytes < 4 * TABLE_WORDS) fail(path, "it is cut short");
    Dataset dataset = {(uint32_t *)malloc(bytes), (uint32_t)(bytes / (4 * ROW_WORDS))};
    rewind(file);
    if (!dataset.words || fread(dataset.words, 1, bytes, file) != bytes) fail(path, "cannot read it");
    fclose(file);
    return dataset;
}

/* The judge's clock starts when this file is opened. */
static Job read_job(const char *path) {
    static char text[(1 << 20) + 1];
    FILE *file = fopen(path, "rb");
    if (!file) fail(path, "cannot open it");
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    for (char *letter = text; *letter; letter++) *letter = (char)tolower((unsigned char)*letter);

    Job job = {{0}, 0, 0, 0};
    int header_bytes = 0;
    char *start = text[0] == '\xEF' ? text + 3 : text; /* a byte-order mark */
    for (char *line = strtok(start, "\r\n"); line; line = strtok(NULL, "\r\n")) {
        char key[16], value[80];
        if (sscanf(line, "%15s %79s", key, value) != 2) continue;
        int is_hex = strncmp(value, "0x", 2) == 0;
        const char *digits = is_hex ? value + 2 : value;
        if (strcmp(key, "start") == 0) job.start = strtoull(digits, NULL, is_hex ? 16 : 10);
        if (strcmp(key, "attempts") == 0) job.attempts = strtoull(digits, NULL, is_hex ? 16 : 10);
        if (strcmp(key, "target") == 0) job.target = strtoull(digits, NULL, 16);
        if (strcmp(key, "header") == 0 && strlen(digits) >= 64)
            for (int i = 0; i < 32; i++)
                header_bytes += sscanf(digits + 2 * i, "%2hhx", (unsigned char *)job.header + i);
    }
    if (header_bytes != 32) fail(path, "expected a header of 32 bytes");
    return job;
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int solve(int argc, char **argv) {
    if (argc != 4) fail("usage", "PROGRAM BLOCK DATASET JOB_FILE");
    /* Work on the block and the dataset is not timed if it comes before the job file is opened. */
    Step program[STEPS];
    make_program((uint32_t)(strtoul(argv[1], NULL, 10) / 10), program);
    Dataset dataset = read_dataset(argv[2]);
    Job job = read_job(argv[3]);

    double start = now();
    Tally tally = search(program, &dataset, &job);
    printf("\nTime: %f\n", now() - start);
    if (tally.count == 0) printf("Result: 0 -1 0\n");
    else printf("Result: %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", tally.count, tally.first, tally.sum);
    fflush(stdout); /* the judge's clock stops here */

    free(dataset.words);
    return 0;
}

int main(int argc, char **argv) { return solve(argc, argv); }
