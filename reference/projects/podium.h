/* Call podium_start() where set-up ends and the timed work begins. In a problem with
   start = "mark", the first call starts the judge's clock. Anywhere else it does nothing. */
#ifndef PODIUM_START_H
#define PODIUM_START_H

/* These have names of their own, so that this file needs no header and can come before any. */
#ifdef __APPLE__
#define podium_start() ((void)0)
#else
#ifdef __cplusplus
extern "C" {
#endif
extern char *podium_getenv(const char *name) __asm__("getenv");
extern void *podium_fopen(const char *path, const char *mode) __asm__("fopen");
extern int podium_fclose(void *file) __asm__("fclose");
#ifdef __cplusplus
}
#endif

/* Opening the file waits until the judge has read its clock. */
static __inline__ __attribute__((unused)) void podium_start(void) {
    static int has_started;
    if (!__atomic_exchange_n(&has_started, 1, __ATOMIC_RELAXED)) {
        const char *mark = podium_getenv("PODIUM_MARK");
        void *file = mark ? podium_fopen(mark, "r") : (void *)0;
        if (file) podium_fclose(file);
    }
}
#endif

#endif
