/* Reads the task and writes the answer, for C, C++ and CUDA. */
#ifndef POINTS_H
#define POINTS_H

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int n, dimensions, k, rounds;
    int *points; /* n rows of `dimensions` coordinates */
    const char *output;
} Task;

static inline void need(int condition, const char *cause) {
    if (condition) return;
    fprintf(stderr, "%s\n", cause);
    exit(1);
}

static inline int *zeros(size_t count) {
    int *array = (int *)calloc(count, sizeof *array);
    need(array != NULL, "out of memory");
    return array;
}

/* Several times faster than fscanf. */
static inline int read_number(FILE *file) {
    int letter, number = 0;
    while ((letter = getc_unlocked(file)) < '0') need(letter != EOF, "the input ends too soon");
    for (; letter >= '0'; letter = getc_unlocked(file)) number = 10 * number + letter - '0';
    return number;
}

static inline Task read_task(int argc, char **argv) {
    need(argc == 5, "usage: PROGRAM POINTS_FILE K ROUNDS OUTPUT_FILE");
    FILE *file = fopen(argv[1], "r");
    need(file != NULL, "cannot open the input");
    Task task = {0, 0, atoi(argv[2]), atoi(argv[3]), NULL, argv[4]};
    task.n = read_number(file);
    task.dimensions = read_number(file);
    need(0 < task.k && task.k <= task.n && task.rounds > 0, "K must be from 1 to N, and ROUNDS at least 1");
    task.points = zeros((size_t)task.n * task.dimensions);
    for (int i = 0; i < task.n * task.dimensions; i++) task.points[i] = read_number(file);
    fclose(file);
    return task;
}

static inline void write_clusters(const Task *task, const int *clusters) {
    FILE *file = fopen(task->output, "w");
    need(file != NULL, "cannot create the output");
    for (int i = 0; i < task->n; i++) fprintf(file, "%d\n", clusters[i]);
    need(fclose(file) == 0, "cannot write the output");
}

#endif
