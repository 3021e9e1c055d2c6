/* podium preloads this library into a program, to keep the start of MPI and CUDA off the clock.

   The library runs just before main. It starts MPI or CUDA, and then replaces the placeholders on
   the command line with the case's arguments. They lie in a file whose opening starts the clock, so
   a program that avoids the library learns nothing sooner. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PLACEHOLDER "--podium-argument"
/* Open MPI and MPICH agree on this value, but not on how MPI_COMM_WORLD is represented. */
#define THREAD_SINGLE 0
#define MPICH_COMM_WORLD 0x44000000

typedef int Main(int, char **, char **);

static Main *real_main;
/* What MPI provides, once this library has started it. */
static int thread_level = -1;

/* A private, writable copy of a file, or NULL. */
static char *map_file(const char *path, size_t *size) {
    struct stat found;
    int file;
    do file = open(path, O_RDONLY);
    while (file < 0 && errno == EINTR);
    if (file < 0 || fstat(file, &found) != 0) return NULL;
    *size = (size_t)found.st_size;
    char *bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    close(file);
    return bytes == MAP_FAILED ? NULL : bytes;
}

/* ==== MPI ==== */

int PMPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    if (thread_level < 0) {
        int (*real)(int *, char ***, int, int *) = dlsym(RTLD_NEXT, "PMPI_Init_thread");
        return real ? real(argc, argv, required, provided) : 1;
    }
    if (provided) *provided = required < thread_level ? required : thread_level;
    return 0;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    return PMPI_Init_thread(argc, argv, required, provided);
}

int PMPI_Init(int *argc, char ***argv) {
    int provided;
    return PMPI_Init_thread(argc, argv, THREAD_SINGLE, &provided);
}

int MPI_Init(int *argc, char ***argv) { return PMPI_Init(argc, argv); }

static void start_mpi(int required) {
    int (*is_started)(int *) = dlsym(RTLD_NEXT, "PMPI_Initialized");
    int (*barrier)(void *) = dlsym(RTLD_NEXT, "PMPI_Barrier");
    int started, provided;
    if (!is_started || is_started(&started) != 0 || started) return;
    if (PMPI_Init_thread(NULL, NULL, required, &provided) != 0) return;
    thread_level = provided;
    /* The first rank to read its arguments starts the clock for all. */
    void *world = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
    if (!world && dlsym(RTLD_DEFAULT, "MPIR_Dup_fn")) world = (void *)(uintptr_t)MPICH_COMM_WORLD;
    if (world && barrier) barrier(world);
}

/* ==== CUDA ==== */

/* A function that is linked into the program but not exported, as CUDA's runtime usually is. */
static void *function_in_program(const char *name) {
    size_t size;
    char *bytes = map_file("/proc/self/exe", &size);
    if (!bytes) return NULL;
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)bytes;
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(bytes + header->e_shoff);
    const struct link_map *program = dlopen(NULL, RTLD_LAZY);
    void *found = NULL;
    for (int s = 0; s < header->e_shnum; s++) {
        if (sections[s].sh_type != SHT_SYMTAB) continue;
        const ElfW(Sym) *symbols = (const ElfW(Sym) *)(bytes + sections[s].sh_offset);
        const char *names = bytes + sections[sections[s].sh_link].sh_offset;
        for (size_t i = 0; i < sections[s].sh_size / sizeof *symbols; i++) {
            if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
                found = (void *)(program->l_addr + symbols[i].st_value);
        }
    }
    munmap(bytes, size);
    return found;
}

/* A failure is left for the program to meet and report. */
static void start_cuda(void) {
    int (*cuda_free)(void *) = dlsym(RTLD_DEFAULT, "cudaFree");
    if (!cuda_free) cuda_free = function_in_program("cudaFree");
    if (cuda_free) {
        cuda_free(NULL);
        return;
    }
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context;
    if (!driver) return;
    int (*init)(unsigned) = dlsym(driver, "cuInit");
    int (*retain)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
    if (init && retain && init(0) == 0) retain(&context, 0);
}

/* ==== The arguments ==== */

/* The file holds a word for each placeholder, and a zero byte after each word. argv is changed in
   place, because some runtimes note its address before main. */
static void take_arguments(const char *path, int argc, char **argv) {
    size_t size;
    char *word = map_file(path, &size);
    if (!word) {
        perror("podium cannot read the program's arguments");
        _exit(125);
    }
    const char *end = word + size;
    for (int i = 1; i < argc && word < end; i++) {
        if (strcmp(argv[i], PLACEHOLDER) != 0) continue;
        argv[i] = word;
        word += strlen(word) + 1;
    }
}

/* podium puts this library first in LD_PRELOAD. */
static void spare_children(void) {
    const char *preloaded = getenv("LD_PRELOAD");
    const char *others = preloaded ? strchr(preloaded, ':') : NULL;
    if (others) setenv("LD_PRELOAD", others + 1, 1);
    else unsetenv("LD_PRELOAD");
}

static int before_main(int argc, char **argv, char **environment) {
    const char *mpi = getenv("PODIUM_START_MPI"), *arguments = getenv("PODIUM_ARGUMENTS");
    (void)environment;
    spare_children();
    if (getenv("PODIUM_START_CUDA")) start_cuda();
    if (mpi) start_mpi(atoi(mpi));
    if (arguments) take_arguments(arguments, argc, argv);
    errno = 0;
    return real_main(argc, argv, environ);
}

/* Every program that uses the GNU C library calls this function, which then calls main. mpirun and
   shells load this library too, and are left alone. */
int __libc_start_main(Main *own_main, int argc, char **argv, void *init, void *fini, void *rtld_fini, void *stack_end) {
    int (*real)(Main *, int, char **, void *, void *, void *, void *) = dlsym(RTLD_NEXT, "__libc_start_main");
    const char *program = getenv("PODIUM_PROGRAM");
    int is_judged = program && argc > 0 && strcmp(argv[0], program) == 0;
    real_main = own_main;
    return real(is_judged ? before_main : own_main, argc, argv, init, fini, rtld_fini, stack_end);
}
