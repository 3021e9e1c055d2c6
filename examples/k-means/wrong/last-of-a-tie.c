/* Of equally near centres, takes the last. */
#include <limits.h>
#include <string.h>

#include "points.h"

static int nearest(const int *point, const int *centres, int k, int dimensions) {
    int best = 0, least = INT_MAX;
    for (int cluster = 0; cluster < k; cluster++) {
        int distance = 0;
        for (int d = 0; d < dimensions; d++) {
            int difference = point[d] - centres[cluster * dimensions + d];
            distance += difference * difference;
        }
        if (distance <= least) best = cluster, least = distance;
    }
    return best;
}

int main(int argc, char **argv) {
    Task task = read_task(argc, argv);
    int k = task.k, dimensions = task.dimensions, size = k * dimensions;
    int *clusters = zeros(task.n), *centres = zeros(size), *sums = zeros(size), *counts = zeros(k);
    memcpy(centres, task.points, size * sizeof *centres);
    for (int round = 0; round < task.rounds; round++) {
        memset(sums, 0, size * sizeof *sums);
        memset(counts, 0, k * sizeof *counts);
        for (int i = 0; i < task.n; i++) {
            const int *point = task.points + i * dimensions;
            int cluster = clusters[i] = nearest(point, centres, k, dimensions);
            counts[cluster]++;
            for (int d = 0; d < dimensions; d++) sums[cluster * dimensions + d] += point[d];
        }
        for (int i = 0; i < size; i++)
            if (counts[i / dimensions] > 0) centres[i] = sums[i] / counts[i / dimensions];
    }
    write_clusters(&task, clusters);
    return 0;
}
