/* Stands in for NVIDIA's driver (with -DCARD and -DDRIVER) or for NVRTC (with -DMAJOR, -DOLDEST and
   -DNEWEST), as far as podium needs them to choose a compiler. It compiles and runs nothing. */
#include <string.h>

#ifdef CARD
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { return *version = DRIVER * 1000, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int size, int device) { return strncpy(name, "Fake", size), 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == CAPABILITY_MAJOR ? CARD / 10 : attribute == CAPABILITY_MINOR ? CARD % 10 : 1;
    return 0;
}
#else
int nvrtcVersion(int *major, int *minor) { return *major = MAJOR, *minor = 0; }
int nvrtcGetNumSupportedArchs(int *count) { return *count = 3, 0; }
int nvrtcGetSupportedArchs(int *list) { return list[0] = OLDEST, list[1] = 90, list[2] = NEWEST, 0; }
#endif
