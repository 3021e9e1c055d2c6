/* podium preloads this library for --explain. It needs no privileges and no hardware counters.

   A timer interrupts each of the program's threads at a steady pace, whether it runs or waits, and
   the handler notes the thread's stack. Wrappers around locks and MPI's functions note which call a
   thread is in, because those libraries are stripped. At its exit, the program writes a line for
   each sample to $HOME/podium-trace.samples.PID:

       RANK THREAD TIME_NS SPAN_NS BUSY_PER_MILLE CALL LIBRARY ADDRESS...

   The addresses are those of the program's own frames, innermost first. `-` stands for none. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MOST_FRAMES = 40, MOST_SAMPLES = 200000, MOST_THREADS = 1024, MOST_OBJECTS = 512 };
/* A stack starts with the handler and the kernel's return from it. */
enum { HANDLER_FRAMES = 2 };
#define TICK_SIGNAL (SIGRTMIN + 7)
#define THREAD_LOCAL static __thread __attribute__((tls_model("initial-exec")))

typedef struct {
    int64_t time_ns, span_ns;
    int thread, busy_per_mille;
    _Atomic int depth;
    const char *call;
    void *frames[MOST_FRAMES];
} Sample;

static Sample *samples;
static atomic_int sample_count;
static int64_t period_ns;
static pid_t sampled_process;
/* A new thread takes the number of one that has ended, so brief threads add up. */
static atomic_bool is_taken[MOST_THREADS];
static pthread_key_t at_thread_end;

THREAD_LOCAL const char *volatile current_call;
THREAD_LOCAL int thread_number, has_ticked;
THREAD_LOCAL timer_t thread_timer;
THREAD_LOCAL int64_t last_wall_ns, last_cpu_ns, last_blocks;

static int64_t now_ns(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* ==== Sampling ==== */

static void on_tick(int signal) {
    (void)signal;
    int saved_errno = errno;
    if (sample_count < MOST_SAMPLES - MOST_THREADS) {
        Sample *sample = &samples[sample_count++];
        int64_t wall_ns = now_ns(CLOCK_REALTIME), cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
        sample->time_ns = wall_ns;
        /* A thread's first tick comes early, but stands for a whole period. */
        sample->span_ns = !has_ticked && wall_ns - last_wall_ns < period_ns ? period_ns : wall_ns - last_wall_ns;
        sample->busy_per_mille = wall_ns > last_wall_ns ? (int)(1000 * (cpu_ns - last_cpu_ns) / (wall_ns - last_wall_ns)) : 0;
        sample->thread = thread_number;
        /* A thread that other software keeps from its core is not busy either, but it has not blocked. */
        struct rusage usage = {0};
        getrusage(RUSAGE_THREAD, &usage);
        int has_blocked = usage.ru_nvcsw > last_blocks && sample->busy_per_mille < 500;
        sample->call = current_call ? current_call : has_blocked ? "sleep" : NULL;
        last_blocks = usage.ru_nvcsw, has_ticked = 1;
        sample->depth = backtrace(sample->frames, MOST_FRAMES);
        last_wall_ns = wall_ns, last_cpu_ns = cpu_ns;
    }
    errno = saved_errno;
}

static void stop_thread(void *taken) {
    timer_delete(thread_timer);
    *(atomic_bool *)taken = 0;
}

static void start_thread(void) {
    static atomic_uint started;
    while (thread_number < MOST_THREADS && atomic_exchange(&is_taken[thread_number], 1)) thread_number++;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    if (thread_number == MOST_THREADS || timer_create(CLOCK_MONOTONIC, &event, &thread_timer) != 0) return;
    pthread_setspecific(at_thread_end, &is_taken[thread_number]);
    last_wall_ns = now_ns(CLOCK_REALTIME), last_cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    /* The first ticks are spread evenly, so that a thread which lives under a period has its chance. */
    int64_t first_ns = 1 + period_ns * (started++ * 618 % 1000) / 1000;
    struct itimerspec pace = {{0, period_ns}, {0, first_ns}};
    timer_settime(thread_timer, 0, &pace, NULL);
}

typedef struct {
    void *(*function)(void *), *argument;
} ThreadStart;

static void *sampled_thread(void *allocated) {
    ThreadStart start = *(ThreadStart *)allocated;
    free(allocated);
    start_thread();
    return start.function(start.argument);
}

/* The threads that MPI and CUDA start for themselves are left alone. */
static int is_worker(void *function) {
    static const char *const runtimes[] = {"libgomp", "libomp", "libiomp", "libstdc++", "libc++", "libtbb"};
    Dl_info found;
    struct link_map *object;
    if (!dladdr1(function, &found, (void **)&object, RTLD_DL_LINKMAP)) return 0;
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
        if (strstr(object->l_name, runtimes[i])) return 1;
    return object->l_name[0] == 0;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *settings, void *(*function)(void *), void *argument) {
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    ThreadStart *start = samples && is_worker(function) ? malloc(sizeof *start) : NULL;
    if (!start) return real(thread, settings, function, argument);
    *start = (ThreadStart){function, argument};
    return real(thread, settings, sampled_thread, start);
}

/* mpirun and shells load this library too. PODIUM_SAMPLED names the program that is meant. */
__attribute__((constructor)) static void start_sampling(int argc, char **argv) {
    const char *program = getenv("PODIUM_SAMPLED"), *period = getenv("PODIUM_SAMPLE_NS");
    if (!program || !period || argc < 1 || strcmp(argv[0], program) != 0) return;
    void *room = mmap(NULL, MOST_SAMPLES * sizeof(Sample), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED || pthread_key_create(&at_thread_end, stop_thread) != 0) return;
    /* The first call loads the unwinder, which a signal handler must not do. */
    void *frame;
    backtrace(&frame, 1);
    struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    sigaction(TICK_SIGNAL, &action, NULL);
    samples = room, period_ns = atoll(period), sampled_process = getpid();
    start_thread();
}

/* ==== The trace ==== */

typedef struct {
    uintptr_t base, start, end;
    const char *name;
} Object;

/* The program comes first. */
static Object objects[MOST_OBJECTS];
static int object_count;

static int note_object(struct dl_phdr_info *found, size_t size, void *unused) {
    (void)size, (void)unused;
    const char *slash = strrchr(found->dlpi_name, '/');
    Object object = {found->dlpi_addr, UINTPTR_MAX, 0, slash ? slash + 1 : found->dlpi_name};
    for (int i = 0; i < found->dlpi_phnum; i++) {
        if (found->dlpi_phdr[i].p_type != PT_LOAD) continue;
        uintptr_t start = object.base + found->dlpi_phdr[i].p_vaddr;
        if (start < object.start) object.start = start;
        object.end = start + found->dlpi_phdr[i].p_memsz;
    }
    objects[object_count++] = object;
    return object_count == MOST_OBJECTS;
}

static const Object *object_of(void *address) {
    for (int i = 0; i < object_count; i++)
        if ((uintptr_t)address >= objects[i].start && (uintptr_t)address < objects[i].end) return &objects[i];
    return NULL;
}

/* The library that the program has called. The C library counts only if there is no other. */
static const char *library_of(const Sample *sample) {
    const char *name = "-";
    for (int i = HANDLER_FRAMES; i < sample->depth; i++) {
        const Object *object = object_of(sample->frames[i]);
        if (object == objects) break;
        int is_basic = !object || strstr(object->name, "libc.") || strstr(object->name, "libpthread") ||
                       strstr(object->name, "vdso") || strstr(object->name, "podium_");
        if (!is_basic) return object->name;
        name = "libc";
    }
    return name;
}

static int rank(void) {
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (getenv(names[i])) return atoi(getenv(names[i]));
    return 0;
}

__attribute__((destructor)) static void write_trace(void) {
    if (!samples || getpid() != sampled_process) return;
    signal(TICK_SIGNAL, SIG_IGN);
    char path[4096];
    snprintf(path, sizeof path, "%s/podium-trace.samples.%d", getenv("HOME"), (int)getpid());
    FILE *trace = fopen(path, "w");
    if (!trace) return;
    dl_iterate_phdr(note_object, NULL);
    int own_rank = rank();
    for (const Sample *sample = samples, *end = samples + sample_count; sample < end; sample++) {
        if (sample->depth <= HANDLER_FRAMES) continue;
        fprintf(trace, "%d %d %lld %lld %d %s %s", own_rank, sample->thread, (long long)sample->time_ns,
                (long long)sample->span_ns, sample->busy_per_mille, sample->call ? sample->call : "-", library_of(sample));
        for (int i = HANDLER_FRAMES; i < sample->depth; i++) {
            /* A return address lies just behind its call, and so perhaps on the next line. */
            if (object_of(sample->frames[i]) == objects)
                fprintf(trace, " %llx", (unsigned long long)((uintptr_t)sample->frames[i] - objects->base - (i > HANDLER_FRAMES)));
        }
        fputc('\n', trace);
    }
    fclose(trace);
}

/* ==== Wrappers ====

   All these functions take only integers and pointers, so one signature can pass on the arguments of
   any. The names are given with `asm`, because the headers declare some of them in another way. */

#define PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l

static void hold_ticks(int how) {
    sigset_t ticks;
    sigemptyset(&ticks);
    sigaddset(&ticks, TICK_SIGNAL);
    pthread_sigmask(how, &ticks, NULL);
}

/* A tick would cut a sleep short, so it is held back, and then counts for the whole sleep. */
#define WRAP(name, label, sleeps)                        \
    long wrapped_##name(PARAMETERS) __asm__(#name);      \
    long wrapped_##name(PARAMETERS) {                    \
        static long (*real)(PARAMETERS);                 \
        if (!real) real = dlsym(RTLD_NEXT, #name);       \
        const char *outer = current_call;                \
        if (!outer) current_call = label;                \
        if (sleeps) hold_ticks(SIG_BLOCK);               \
        long result = real(ARGUMENTS);                   \
        if (sleeps) hold_ticks(SIG_UNBLOCK);             \
        current_call = outer;                            \
        return result;                                   \
    }
#define LOCK(name, label) WRAP(name, "lock:" label, 0)
#define SLEEP(name) WRAP(name, "sleep", 1)
/* Open MPI's Fortran functions call the second name. */
#define MPI(name) WRAP(MPI_##name, "MPI_" #name, 0) WRAP(PMPI_##name, "MPI_" #name, 0)

LOCK(GOMP_critical_start, "omp_critical") LOCK(GOMP_critical_end, "omp_critical")
LOCK(GOMP_critical_name_start, "omp_critical") LOCK(GOMP_critical_name_end, "omp_critical")
LOCK(__kmpc_critical, "omp_critical") LOCK(__kmpc_end_critical, "omp_critical")
LOCK(GOMP_atomic_start, "omp_atomic") LOCK(GOMP_atomic_end, "omp_atomic")
LOCK(GOMP_ordered_start, "omp_ordered") LOCK(__kmpc_ordered, "omp_ordered")
LOCK(omp_set_lock, "omp_lock") LOCK(omp_unset_lock, "omp_lock")
LOCK(omp_set_lock_, "omp_lock") LOCK(omp_unset_lock_, "omp_lock")
LOCK(pthread_mutex_lock, "mutex") LOCK(pthread_mutex_unlock, "mutex") LOCK(pthread_spin_lock, "spin_lock")
LOCK(pthread_rwlock_rdlock, "read-write_lock") LOCK(pthread_rwlock_wrlock, "read-write_lock")
WRAP(pthread_barrier_wait, "barrier", 0)
SLEEP(sleep) SLEEP(usleep) SLEEP(nanosleep) SLEEP(clock_nanosleep)

MPI(Send) MPI(Ssend) MPI(Bsend) MPI(Isend) MPI(Recv) MPI(Irecv) MPI(Sendrecv) MPI(Sendrecv_replace)
MPI(Wait) MPI(Waitall) MPI(Waitany) MPI(Waitsome) MPI(Test) MPI(Testall) MPI(Testany) MPI(Probe) MPI(Iprobe)
MPI(Barrier) MPI(Bcast) MPI(Reduce) MPI(Allreduce) MPI(Reduce_scatter) MPI(Scan) MPI(Exscan)
MPI(Gather) MPI(Gatherv) MPI(Allgather) MPI(Allgatherv) MPI(Scatter) MPI(Scatterv) MPI(Alltoall) MPI(Alltoallv)
MPI(Put) MPI(Get) MPI(Accumulate) MPI(Win_fence) MPI(Win_lock) MPI(Win_unlock) MPI(Comm_split) MPI(Finalize)
