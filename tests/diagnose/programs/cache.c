/*
 * Looks up random keys in a table of MIB, and prints a line for each batch. The table is its own
 * memory, or the start of FILE.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BATCH 200

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: cache MIB PAUSE_MS [FILE]\n", stderr);
        return 2;
    }
    size_t size = strtoul(argv[1], NULL, 10) << 20;
    useconds_t pause_us = (useconds_t)strtoul(argv[2], NULL, 10) * 1000;
    char *table =
        argc > 3 ? mmap(NULL, size, PROT_READ, MAP_SHARED, open(argv[3], O_RDONLY), 0)
                 : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED) {
        perror("cache");
        return 1;
    }
    if (argc == 3)
        memset(table, 1, size);
    else
        madvise(table, size, MADV_POPULATE_READ);
    madvise(table, size, MADV_RANDOM);
    do {
        int sum = 0;
        for (int i = 0; i < BATCH; i++)
            sum += table[(size_t)random() % size];
        printf("%d\n", sum);
    } while (fflush(stdout) == 0 && usleep(pause_us) == 0);
    return 1;
}
