/* validate INPUT ANSWER FEEDBACK_FOLDER/ < TOKENS, as in Kattis: 42 accepts and 43 rejects. */
#include <stdio.h>

static int reject(const char *folder, const char *why) {
    char path[4096];
    snprintf(path, sizeof path, "%steammessage.txt", folder);
    FILE *message = fopen(path, "w");
    if (message) fputs(why, message);
    return 43;
}

int main(int argc, char **argv) {
    if (argc < 4) return 1;
    FILE *input = fopen(argv[1], "r"), *answer = fopen(argv[2], "r");
    long long count, best, first, second, claimed, dx = 0, dy = 0;
    if (fscanf(input, "%lld", &count) != 1 || fscanf(answer, "%*d %*d %lld", &best) != 1) return 1;

    char more;
    if (scanf("%lld %lld %lld %c", &first, &second, &claimed, &more) != 3)
        return reject(argv[3], "expected three integers");
    if (first == second || first < 0 || second < 0 || first >= count || second >= count)
        return reject(argv[3], "these are not two different points");
    for (long long i = 0, x, y; fscanf(input, "%lld %lld", &x, &y) == 2; i++) {
        int sign = (i == first) - (i == second);
        dx += sign * x, dy += sign * y;
    }
    if (dx * dx + dy * dy != claimed) return reject(argv[3], "that is not their squared distance");
    return claimed == best ? 42 : reject(argv[3], "another pair is nearer");
}
