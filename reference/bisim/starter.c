/* Strong bisimulation: a correct sequential program to start from. The rules are in statement.md.
 * Usage: PROGRAM FILE.aut */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* State s has the transitions offsets[s] .. offsets[s + 1] - 1. */
typedef struct {
    uint32_t states, transitions;
    uint32_t *offsets, *labels, *targets;
} System;

typedef struct {
    const void *bytes;
    uint32_t length, number;
} Entry;

/* Numbers byte strings from 0, in order of first appearance. It does not copy them. */
typedef struct {
    Entry *entries;
    size_t slots;
    uint32_t count;
} Table;

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(2);
}

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) fail("calloc", "out of memory");
    return memory;
}

/* The entry that holds these bytes, or the empty one where they belong. */
static Entry *find(const Table *table, const void *bytes, uint32_t length) {
    uint64_t hash = length, word;
    const char *at = (const char *)bytes, *end = at + length;
    for (; end - at >= 8; at += 8) {
        memcpy(&word, at, 8);
        hash = (hash ^ (hash >> 32) ^ word) * 0x9e3779b97f4a7c15u;
    }
    for (; at < end; at++) hash = (hash ^ (unsigned char)*at) * 0x9e3779b97f4a7c15u;
    hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15u;
    for (size_t slot = hash >> 32;; slot++) {
        Entry *entry = &table->entries[slot & (table->slots - 1)];
        if (!entry->bytes || (entry->length == length && memcmp(entry->bytes, bytes, length) == 0)) return entry;
    }
}

static uint32_t number_of(Table *table, const void *bytes, uint32_t length) {
    if (table->count >= table->slots / 2) {
        Table old = *table;
        table->slots = old.slots ? 2 * old.slots : 1024;
        table->entries = (Entry *)zeroed(table->slots, sizeof(Entry));
        for (Entry *entry = old.entries; old.slots > 0; old.slots--, entry++)
            if (entry->bytes) *find(table, entry->bytes, entry->length) = *entry;
        free(old.entries);
    }
    Entry *entry = find(table, bytes, length);
    if (!entry->bytes) {
        entry->bytes = bytes;
        entry->length = length;
        entry->number = table->count++;
    }
    return entry->number;
}

/* ==== PARALLELISE FROM HERE ==== */

static int compare_pairs(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Fills `classes` with each state's class, numbered from 0, and returns how many there are. */
static uint32_t refine(const System *lts, uint32_t *classes) {
    uint64_t *pairs = (uint64_t *)zeroed(lts->transitions, sizeof(uint64_t));
    uint32_t *sizes = (uint32_t *)zeroed(lts->states, sizeof(uint32_t));
    uint32_t count = 1, previous_count;
    memset(classes, 0, lts->states * sizeof(uint32_t));
    do {
        /* 1. Each state's signature: its (label, class) pairs, sorted and without repeats. */
        for (uint32_t s = 0; s < lts->states; s++) {
            uint32_t first = lts->offsets[s], degree = lts->offsets[s + 1] - first;
            uint64_t *own = pairs + first;
            for (uint32_t i = 0; i < degree; i++)
                own[i] = (uint64_t)lts->labels[first + i] << 32 | classes[lts->targets[first + i]];
            qsort(own, degree, sizeof(uint64_t), compare_pairs);
            sizes[s] = 0;
            for (uint32_t i = 0; i < degree; i++)
                if (i == 0 || own[i] != own[i - 1]) own[sizes[s]++] = own[i];
        }

        /* 2. States with equal signatures share a class. */
        Table signatures = {NULL, 0, 0};
        for (uint32_t s = 0; s < lts->states; s++)
            classes[s] = number_of(&signatures, pairs + lts->offsets[s], sizes[s] * 8);
        free(signatures.entries);
        previous_count = count;
        count = signatures.count;
    } while (count != previous_count); /* classes only ever split */
    free(sizes);
    free(pairs);
    return count;
}

/* ==== PARALLELISE UP TO HERE ==== */

/* Skips to the next digit and reads a number below `limit`. This is much faster than fscanf. */
static uint32_t next_number(const char **cursor, uint32_t limit, const char *path) {
    const char *at = *cursor;
    while (*at && (*at < '0' || *at > '9')) at++;
    if (!*at) fail(path, "the file ends too early");
    uint64_t value = 0;
    while (*at >= '0' && *at <= '9' && value < limit) value = value * 10 + (uint64_t)(*at++ - '0');
    if (value >= limit) fail(path, "a number is out of range");
    *cursor = at;
    return (uint32_t)value;
}

/* Reads the label between the line's first and last comma, and leaves the cursor at the last. */
static uint32_t next_label(const char **cursor, Table *names, const char *path) {
    const char *start = *cursor + strspn(*cursor, " \t"), *end = start + strcspn(start, "\n");
    while (end > start && *end != ',') end--;
    if (*start != ',' || end == start) fail(path, "expected (source, label, target)");
    *cursor = end;
    start += 1 + strspn(start + 1, " \t");
    while (end > start && (end[-1] == ' ' || end[-1] == '\t')) end--;
    if (end - start >= 2 && *start == '"' && end[-1] == '"') start++, end--;
    return number_of(names, start, (uint32_t)(end - start));
}

/* The judge's clock starts when the file is opened, so reading it faster counts too. */
static System read_system(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) fail(path, "cannot open it");
    size_t length = (size_t)ftell(file);
    char *text = (char *)zeroed(length + 1, 1);
    rewind(file);
    if (fread(text, 1, length, file) != length) fail(path, "cannot read it");
    fclose(file);

    const char *cursor = text;
    System lts;
    next_number(&cursor, 1u << 31, path); /* the initial state plays no part */
    lts.transitions = next_number(&cursor, 1u << 31, path);
    lts.states = next_number(&cursor, 1u << 31, path);
    lts.offsets = (uint32_t *)zeroed((size_t)lts.states + 2, sizeof(uint32_t));
    lts.labels = (uint32_t *)zeroed(lts.transitions, sizeof(uint32_t));
    lts.targets = (uint32_t *)zeroed(lts.transitions, sizeof(uint32_t));

    uint32_t(*lines)[3] = (uint32_t(*)[3])zeroed(lts.transitions, sizeof *lines);
    Table names = {NULL, 0, 0};
    for (uint32_t t = 0; t < lts.transitions; t++) {
        lines[t][0] = next_number(&cursor, lts.states, path);
        lines[t][1] = next_label(&cursor, &names, path);
        lines[t][2] = next_number(&cursor, lts.states, path);
        lts.offsets[lines[t][0] + 2]++;
    }

    /* A counting sort by source. Placing the transitions moves each offset to where it belongs. */
    for (uint32_t s = 0; s < lts.states; s++) lts.offsets[s + 2] += lts.offsets[s + 1];
    for (uint32_t t = 0; t < lts.transitions; t++) {
        uint32_t place = lts.offsets[lines[t][0] + 1]++;
        lts.labels[place] = lines[t][1];
        lts.targets[place] = lines[t][2];
    }
    free(names.entries);
    free(lines);
    free(text);
    return lts;
}

static uint64_t checksum(const uint32_t *classes, uint32_t states, uint32_t count) {
    uint64_t *smallest_plus_one = (uint64_t *)zeroed(count, sizeof(uint64_t)), sum = 0;
    for (uint64_t s = 0; s < states; s++) {
        if (!smallest_plus_one[classes[s]]) smallest_plus_one[classes[s]] = s + 1;
        sum += (s + 1) * smallest_plus_one[classes[s]];
    }
    free(smallest_plus_one);
    return sum;
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int solve(int argc, char **argv) {
    if (argc != 2) fail("usage", "PROGRAM FILE.aut");
    System lts = read_system(argv[1]);
    uint32_t *classes = (uint32_t *)zeroed(lts.states, sizeof(uint32_t));

    double start = now();
    uint32_t count = refine(&lts, classes);
    unsigned long long sum = checksum(classes, lts.states, count);
    printf("\nTime: %f\nResult: %u %llu\n", now() - start, count, sum);
    fflush(stdout); /* the judge's clock stops here */

    free(classes);
    free(lts.targets);
    free(lts.labels);
    free(lts.offsets);
    return 0;
}

int main(int argc, char **argv) { return solve(argc, argv); }
