/* Adds up the time of a program's kernels. The CUDA driver loads this library because
 * CUDA_INJECTION64_PATH names it. It declares the few parts of CUPTI that it needs, so that it
 * builds without the toolkit's headers.
 *
 * With PODIUM_GPU_TRACE set, it also writes each kernel and copy to $HOME/podium-trace.gpu.PID:
 *
 *     kernel START_NS END_NS GRID_X GRID_Y GRID_Z BLOCK_X BLOCK_Y BLOCK_Z REGISTERS SHARED_BYTES NAME
 *     copy START_NS END_NS DIRECTION BYTES */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MEMCPY = 1, MEMSET = 2, CONCURRENT_KERNEL = 10, FLUSH_FORCED = 1, BUFFER_BYTES = 1 << 20 };

/* Every version of CUpti_ActivityKernel since the third starts like this. */
typedef struct {
    uint32_t kind;
    uint16_t settings, registers;
    uint32_t cache_settings[2];
    uint64_t start_ns, end_ns, completed_ns;
    uint32_t device, context, stream;
    int32_t grid[3], block[3], static_shared_bytes, dynamic_shared_bytes;
    uint32_t local_bytes[2], correlation;
    int64_t grid_id;
    const char *name;
} Kernel;

/* So do CUpti_ActivityMemcpy and, but for the direction, CUpti_ActivityMemset. */
typedef struct {
    uint32_t kind;
    uint8_t direction, details[3];
    uint64_t bytes, start_ns, end_ns;
} Copy;

typedef void (*Requested)(uint8_t **, size_t *, size_t *);
typedef void (*Completed)(void *, uint32_t, uint8_t *, size_t, size_t);

static int (*next_record)(uint8_t *, size_t, void **);
static int (*flush_all)(uint32_t);
static _Atomic unsigned long long kernels, kernel_ns;
static FILE *trace;
/* From CUPTI's clock to the system's. */
static unsigned long long offset_ns;

static void requested(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void note_kernel(const Kernel *k) {
    kernels++;
    if (!k->start_ns || k->end_ns <= k->start_ns) return;
    kernel_ns += k->end_ns - k->start_ns;
    if (trace)
        fprintf(trace, "kernel %llu %llu %d %d %d %d %d %d %d %d %s\n", k->start_ns + offset_ns, k->end_ns + offset_ns,
                k->grid[0], k->grid[1], k->grid[2], k->block[0], k->block[1], k->block[2], k->registers,
                k->static_shared_bytes + k->dynamic_shared_bytes, k->name ? k->name : "?");
}

static void note_copy(const Copy *copy) {
    static const char *const directions[] = {"other", "to-gpu", "from-gpu", "to-gpu", "from-gpu"};
    const char *direction = copy->kind == MEMSET ? "memset" : directions[copy->direction < 5 ? copy->direction : 0];
    fprintf(trace, "copy %llu %llu %s %llu\n", copy->start_ns + offset_ns, copy->end_ns + offset_ns, direction,
            (unsigned long long)copy->bytes);
}

static void completed(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size;
    for (void *record = NULL; next_record(buffer, used, &record) == 0;) {
        uint32_t kind = *(uint32_t *)record;
        if (kind == CONCURRENT_KERNEL) note_kernel(record);
        if (trace && (kind == MEMCPY || kind == MEMSET)) note_copy(record);
    }
    free(buffer);
}

static void report(void) {
    if (flush_all(FLUSH_FORCED) == 0)
        fprintf(stderr, "\npodium-kernels: %llu %llu\n", (unsigned long long)kernels, (unsigned long long)kernel_ns);
    if (trace) fflush(trace);
}

static int start_trace(void *cupti, int (*enable)(int)) {
    int (*timestamp)(uint64_t *);
    *(void **)&timestamp = dlsym(cupti, "cuptiGetTimestamp");
    uint64_t cupti_ns;
    if (!timestamp || enable(MEMCPY) != 0 || enable(MEMSET) != 0 || timestamp(&cupti_ns) != 0) return 0;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    offset_ns = (unsigned long long)now.tv_sec * 1000000000 + (unsigned long long)now.tv_nsec - cupti_ns;
    char path[4096];
    snprintf(path, sizeof path, "%s/podium-trace.gpu.%d", getenv("HOME"), (int)getpid());
    return (trace = fopen(path, "w")) != NULL;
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
           enable(CONCURRENT_KERNEL) == 0 && (!getenv("PODIUM_GPU_TRACE") || start_trace(cupti, enable)) &&
           atexit(report) == 0;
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
