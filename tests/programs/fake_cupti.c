/* Stands in for CUPTI. At the final flush it delivers one kernel that took FAKE_KERNEL_NS. */
#include <stdint.h>
#include <stdlib.h>

static void (*requested)(uint8_t **, size_t *, size_t *);
static void (*completed)(void *, uint32_t, uint8_t *, size_t, size_t);

int cuptiActivityRegisterCallbacks(void *on_request, void *on_completion) {
    return requested = on_request, completed = on_completion, 0;
}
int cuptiActivityEnable(int kind) { return kind != 10; }
int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, uint8_t **record) {
    return *record || !used ? 12 : (*record = buffer, 0);
}
int cuptiActivityFlushAll(uint32_t flags) {
    uint8_t *buffer;
    size_t size, most;
    const char *nanoseconds = getenv("FAKE_KERNEL_NS");
    requested(&buffer, &size, &most);
    uint64_t *words = (uint64_t *)buffer;
    words[0] = 10, words[2] = 1000, words[3] = 1000 + (nanoseconds ? atoll(nanoseconds) : 0);
    completed(NULL, 0, buffer, size, nanoseconds ? 32 : 0);
    return 0;
}
