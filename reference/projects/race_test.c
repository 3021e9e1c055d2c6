/* Shows whether ThreadSanitizer works here. With the argument "race" it must report one, and
 * otherwise none: without Archer, it would take OpenMP's barriers and locks for races. */
#include <pthread.h>
#include <string.h>

static volatile int shared;

static void *add(void *unused) {
    shared++;
    return unused;
}

int main(int argc, char **argv) {
    pthread_t one, other;
    int races = argc > 1 && strcmp(argv[1], "race") == 0;
    pthread_create(&one, 0, add, 0);
    if (!races) pthread_join(one, 0);
    /* Many tries, because two accesses in the same instant can escape it. */
    for (int tries = 0; tries < 20; tries++) {
        pthread_create(&other, 0, add, 0);
        pthread_join(other, 0);
    }
    if (races) pthread_join(one, 0);
#ifdef _OPENMP
#pragma omp parallel num_threads(4)
    {
#pragma omp critical
        add(0);
#pragma omp barrier
#pragma omp single
        add(0);
    }
#endif
    return 0;
}
