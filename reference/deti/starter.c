/* DETI coins: a correct sequential program to start from. The rules are in statement.md.
 * Usage: PROGRAM JOB_FILE */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct {
    char tag[32]; /* padded with blanks */
    uint64_t start, attempts;
    int bits;
} Job;

typedef struct {
    uint64_t count, first, sum;
} Tally;

/* ==== PARALLELISE FROM HERE ==== */

static uint32_t rotate_left(uint32_t word, int count) {
    return word << count | word >> (32 - count);
}

/* The first 32 bits of the SHA-1 of one padded block. */
static uint32_t sha1_first_word(const unsigned char block[64]) {
    uint32_t w[16]; /* the last 16 words of the schedule */
    for (int t = 0; t < 16; t++) {
        const unsigned char *at = block + 4 * t;
        w[t] = (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
    }
    uint32_t a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476, e = 0xc3d2e1f0;
    for (int stage = 0; stage < 4; stage++) {
        for (int t = 20 * stage; t < 20 * stage + 20; t++) {
            if (t >= 16) {
                uint32_t earlier = w[(t - 3) & 15] ^ w[(t - 8) & 15] ^ w[(t - 14) & 15] ^ w[t & 15];
                w[t & 15] = rotate_left(earlier, 1);
            }
            uint32_t sum = rotate_left(a, 5) + e + w[t & 15];
            if (stage == 0) sum += ((b & c) | (~b & d)) + 0x5a827999;
            else if (stage == 1) sum += (b ^ c ^ d) + 0x6ed9eba1;
            else if (stage == 2) sum += ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc;
            else sum += (b ^ c ^ d) + 0xca62c1d6;
            e = d;
            d = c;
            c = rotate_left(b, 30);
            b = a;
            a = sum;
        }
    }
    return a + 0x67452301;
}

static Tally search(const Job *job) {
    unsigned char block[64] = "DETI coin 2 ";
    memcpy(block + 12, job->tag, 32);
    block[54] = '\n';
    block[55] = 0x80; /* SHA-1's padding: a one bit, zeros, and the length of 440 bits */
    block[62] = 440 / 256;
    block[63] = 440 % 256;

    Tally tally = {0, UINT64_MAX, 0};
    for (uint64_t c = job->start; c < job->start + job->attempts; c++) {
        for (int digit = 0; digit < 10; digit++) {
            block[53 - digit] = (unsigned char)(0x30 + (c >> 6 * digit & 63));
        }
        if ((sha1_first_word(block) ^ 0xaad20250) >> (32 - job->bits) == 0) {
            tally.count++;
            tally.sum += c;
            if (c < tally.first) tally.first = c;
        }
    }
    return tally;
}

/* ==== PARALLELISE UP TO HERE ==== */

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(2);
}

static uint64_t number(const char *text) {
    return strtoull(text, NULL, text[0] == '0' && tolower((unsigned char)text[1]) == 'x' ? 16 : 10);
}

/* The judge's clock starts when the file is opened. */
static Job read_job(const char *path) {
    static char text[(1 << 20) + 1];
    FILE *file = fopen(path, "rb");
    if (!file) fail(path, "cannot open it");
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);

    Job job = {{0}, 0, 0, 0};
    char *start = text[0] == '\xEF' ? text + 3 : text; /* a byte-order mark */
    for (char *line = strtok(start, "\r\n"); line; line = strtok(NULL, "\r\n")) {
        char key[16], value[64];
        if (sscanf(line, "%15s %63[^\n]", key, value) != 2) continue;
        for (char *letter = key; *letter; letter++) *letter = (char)tolower((unsigned char)*letter);
        if (strcmp(key, "start") == 0) job.start = number(value);
        if (strcmp(key, "attempts") == 0) job.attempts = number(value);
        if (strcmp(key, "bits") == 0) job.bits = (int)number(value);
        if (strcmp(key, "tag") == 0) {
            memset(job.tag, ' ', 32);
            for (int i = 0; i < 32 && value[i] >= ' '; i++) job.tag[i] = value[i];
        }
    }
    if (!job.tag[0] || job.bits < 1 || job.bits > 32) fail(path, "expected a tag and 1 to 32 bits");
    return job;
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int solve(int argc, char **argv) {
    if (argc != 2) fail("usage", "PROGRAM JOB_FILE");
    Job job = read_job(argv[1]);

    double start = now();
    Tally tally = search(&job);
    printf("\nTime: %f\n", now() - start);
    int64_t first = tally.count > 0 ? (int64_t)tally.first : -1;
    printf("Result: %" PRIu64 " %" PRId64 " %" PRIu64 "\n", tally.count, first, tally.sum);
    fflush(stdout); /* the judge's clock stops here */
    return 0;
}

int main(int argc, char **argv) { return solve(argc, argv); }
