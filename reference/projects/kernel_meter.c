/* Adds up the time of a program's kernels. The CUDA driver loads this library because
 * CUDA_INJECTION64_PATH names it. It declares the few parts of CUPTI that it needs, so that it
 * builds without the toolkit's headers. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONCURRENT_KERNEL = 10, FLUSH_FORCED = 1, BUFFER_BYTES = 1 << 20 };

/* Every version of CUpti_ActivityKernel since the third starts like this. */
typedef struct {
    uint32_t kind, settings[3];
    uint64_t start_ns, end_ns;
} Kernel;

typedef void (*Requested)(uint8_t **, size_t *, size_t *);
typedef void (*Completed)(void *, uint32_t, uint8_t *, size_t, size_t);

static int (*next_record)(uint8_t *, size_t, Kernel **);
static int (*flush_all)(uint32_t);
static _Atomic unsigned long long kernels, kernel_ns;

static void requested(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void completed(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size;
    for (Kernel *record = NULL; next_record(buffer, used, &record) == 0;) {
        if (record->kind != CONCURRENT_KERNEL) continue;
        kernels++;
        if (record->start_ns && record->end_ns > record->start_ns) kernel_ns += record->end_ns - record->start_ns;
    }
    free(buffer);
}

static void report(void) {
    if (flush_all(FLUSH_FORCED) == 0)
        fprintf(stderr, "\npodium-kernels: %llu %llu\n", (unsigned long long)kernels, (unsigned long long)kernel_ns);
}

static int start(const char *path) {
    void *cupti = dlopen(path, RTLD_NOW);
    if (!cupti) return 0;
    int (*subscribe)(Requested, Completed), (*enable)(int);
    *(void **)&subscribe = dlsym(cupti, "cuptiActivityRegisterCallbacks");
    *(void **)&enable = dlsym(cupti, "cuptiActivityEnable");
    *(void **)&next_record = dlsym(cupti, "cuptiActivityGetNextRecord");
    *(void **)&flush_all = dlsym(cupti, "cuptiActivityFlushAll");
    return subscribe && enable && next_record && flush_all && subscribe(requested, completed) == 0 &&
           enable(CONCURRENT_KERNEL) == 0 && atexit(report) == 0;
}

/* PODIUM_CUPTI lists the libraries to try, between colons. */
int InitializeInjection(void) {
    const char *listed = getenv("PODIUM_CUPTI");
    char *paths = strdup(listed ? listed : ""), *rest = NULL;
    char *path = paths ? strtok_r(paths, ":", &rest) : NULL;
    while (path && !start(path)) path = strtok_r(NULL, ":", &rest);
    free(paths);
    return 1;
}
