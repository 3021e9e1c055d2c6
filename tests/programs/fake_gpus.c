/* Stands in for NVIDIA's driver and for NVML on a machine with -DGPUS cards. It runs nothing.
   The last card is of another model if -DODD is given.

   While the file -DTROUBLE exists, NVML reports what its first word says: `busy` for another process
   at work, `idle` for one that does nothing, and `hot` for throttling. The number after it is for
   how many runs. */
#include <stdio.h>
#include <string.h>

enum { CAPABILITY_MAJOR = 75, OTHER_PROCESS = 4000000, THERMAL_SLOWDOWN = 0x20, NOT_FOUND = 6 };

int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int *count) { return *count = GPUS, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { return *value = attribute == CAPABILITY_MAJOR ? 9 : 0, 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { return memset(uuid, 0xa0 + device, 16), 0; }
int cuDeviceGetName(char *name, int size, int device) {
#ifdef ODD
    if (device == GPUS - 1) return strncpy(name, "Other", size), 0;
#endif
    return strncpy(name, "Fake", size), 0;
}

static int troubled_runs;

static int has_trouble(const char *kind) {
    char word[9] = "";
    int runs = 0;
    FILE *file = fopen(TROUBLE, "r");
    if (!file) return 0;
    int is_read = fscanf(file, "%8s %d", word, &runs) == 2;
    fclose(file);
    return is_read && !strcmp(word, kind) && troubled_runs < runs;
}

struct process { unsigned pid; unsigned long long memory; unsigned instances[2]; };
struct sample { unsigned pid; unsigned long long time; unsigned percents[4]; };

int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetHandleByUUID(const char *uuid, const void **device) { return *device = "", strlen(uuid) != 40; }
int nvmlDeviceGetCurrentClocksEventReasons(void *device, unsigned long long *reasons) {
    return *reasons = has_trouble("hot") ? THERMAL_SLOWDOWN : 0, 0;
}
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, struct process *list) {
    list->pid = OTHER_PROCESS;
    return *count = has_trouble("busy") || has_trouble("idle"), 0;
}
int nvmlDeviceGetProcessUtilization(void *device, struct sample *list, unsigned *count, unsigned long long since) {
    *list = (struct sample){OTHER_PROCESS, since + 1, {90}};
    return *count = 1, has_trouble("busy") ? 0 : NOT_FOUND;
}
/* podium reads the clock of the multiprocessors, which is number 1, once after each run. */
int nvmlDeviceGetClockInfo(void *device, int clock, unsigned *megahertz) {
    troubled_runs += clock == 1;
    return *megahertz = clock == 1 ? 1500 : 900, 0;
}
