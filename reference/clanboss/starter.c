/* Clan boss: a correct sequential program to start from. The rules are in statement.md.
 * Usage: PROGRAM RANGES_FILE */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TEAM = 5, FULL_METER = 1429 };
typedef enum { OTHER, WARCASTER, APOTHECARY, KYMER } Kind;

typedef struct {
    Kind kind;
    int speed_min, speed_max, delay_min, delay_max;
} Range;

typedef struct {
    int boss_speed, turns;
    Range team[TEAM];
    uint64_t variations;
} Ranges;

typedef struct {
    uint64_t count, first, sum;
} Tally;

/* ==== PARALLELISE FROM HERE ==== */

typedef struct {
    Kind kind;
    int speed, delay, meter, cooldown, buff, shield;
} Champion;

static void use_skill(Champion *team, int user) {
    switch (team[user].kind) {
    case WARCASTER:
        for (int i = 0; i < TEAM; i++) team[i].shield = 1;
        team[user].cooldown = 4;
        break;
    case APOTHECARY:
        for (int i = 0; i < TEAM; i++) {
            team[i].meter += 214;
            team[i].buff = 2;
        }
        team[user].cooldown = 3;
        break;
    case KYMER:
        for (int i = 0; i < TEAM; i++) {
            if (i != user) team[i].meter += 285;
            team[i].cooldown = 0;
        }
        team[user].cooldown = 6;
        break;
    case OTHER:
        break;
    }
}

static int wins(const Ranges *ranges, uint64_t index) {
    /* The index in mixed radix: champion 1's speed, its delay, champion 2's speed, ... */
    Champion team[TEAM];
    memset(team, 0, sizeof team);
    for (int i = 0; i < TEAM; i++) {
        const Range *range = &ranges->team[i];
        int speeds = range->speed_max - range->speed_min + 1;
        int delays = range->delay_max - range->delay_min + 1;
        team[i].kind = range->kind;
        team[i].speed = range->speed_min + (int)(index % speeds);
        index /= speeds;
        team[i].delay = range->delay_min + (int)(index % delays);
        index /= delays;
    }

    int boss_meter = 0, boss_turns = 0;
    while (boss_turns < ranges->turns) {
        /* 1. The meters grow. */
        for (int i = 0; i < TEAM; i++)
            team[i].meter += team[i].buff > 0 ? 13 * team[i].speed / 10 : team[i].speed;
        boss_meter += ranges->boss_speed;

        /* 2. The highest meter acts, if it is full. */
        int next = 0;
        for (int i = 1; i < TEAM; i++)
            if (team[i].meter > team[next].meter) next = i;
        if (boss_meter > team[next].meter) {
            if (boss_meter < FULL_METER) continue;
            boss_meter = 0;
            boss_turns++;
            if (boss_turns > 3 && boss_turns % 3 != 0)
                for (int i = 0; i < TEAM; i++)
                    if (team[i].shield <= 0) return 0;
        } else if (team[next].meter >= FULL_METER) {
            team[next].meter = 0;
            team[next].shield--;
            team[next].buff--;
            if (team[next].delay <= 0 && team[next].cooldown <= 0) use_skill(team, next);
            team[next].cooldown--;
            team[next].delay--;
        }
    }
    return 1;
}

static Tally search(const Ranges *ranges) {
    Tally tally = {0, UINT64_MAX, 0};
    for (uint64_t index = 0; index < ranges->variations; index++) {
        if (!wins(ranges, index)) continue;
        tally.count++;
        if (index < tally.first) tally.first = index;
        tally.sum += index;
    }
    return tally;
}

/* ==== PARALLELISE UP TO HERE ==== */

static void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(2);
}

/* The judge's clock starts when the file is opened. */
static Ranges read_ranges(const char *path) {
    static char text[(1 << 20) + 1];
    FILE *file = fopen(path, "rb");
    if (!file) fail(path, "cannot open it");
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    for (char *letter = text; *letter; letter++) *letter = (char)tolower((unsigned char)*letter);

    Ranges ranges;
    memset(&ranges, 0, sizeof ranges);
    ranges.variations = 1;
    int champions = 0;
    char *start = text[0] == '\xEF' ? text + 3 : text; /* a byte-order mark */
    for (char *line = strtok(start, "\r\n"); line; line = strtok(NULL, "\r\n")) {
        char name[16];
        int n[4];
        int words = sscanf(line, " %15[a-z] %d %d %d %d", name, &n[0], &n[1], &n[2], &n[3]);
        if (words == 2 && strcmp(name, "boss") == 0) ranges.boss_speed = n[0];
        if (words == 2 && strcmp(name, "turns") == 0) ranges.turns = n[0];
        if (words != 5) continue;
        if (champions == TEAM || n[0] > n[1] || n[2] > n[3]) fail(line, "not a possible champion");
        Range range = {OTHER, n[0], n[1], n[2], n[3]};
        if (strcmp(name, "warcaster") == 0) range.kind = WARCASTER;
        if (strcmp(name, "apothecary") == 0) range.kind = APOTHECARY;
        if (strcmp(name, "kymer") == 0) range.kind = KYMER;
        ranges.team[champions++] = range;
        ranges.variations *= (uint64_t)(n[1] - n[0] + 1) * (uint64_t)(n[3] - n[2] + 1);
    }
    if (champions < TEAM || ranges.boss_speed < 1 || ranges.turns < 1)
        fail(path, "expected boss, turns and five champions");
    return ranges;
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int solve(int argc, char **argv) {
    if (argc != 2) fail("usage", "PROGRAM RANGES_FILE");
    Ranges ranges = read_ranges(argv[1]);

    double start = now();
    Tally tally = search(&ranges);
    printf("\nTime: %f\n", now() - start);
    int64_t first = tally.count > 0 ? (int64_t)tally.first : -1;
    printf("Result: %" PRIu64 " %" PRId64 " %" PRIu64 "\n", tally.count, first, tally.sum);
    fflush(stdout); /* the judge's clock stops here */
    return 0;
}

int main(int argc, char **argv) { return solve(argc, argv); }
