/*
 * Holds memory and sleeps.
 * file PATH: maps that file and reads all of it.
 * shared MIB WORKERS: it and that many children each touch all of one shared segment.
 * zombies COUNT: has that many children, which end at once and are never reaped.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

static void read_all(const volatile char *memory, size_t size)
{
    if (memory == MAP_FAILED)
        die("mmap");
    for (size_t at = 0; at < size; at += (size_t)sysconf(_SC_PAGESIZE))
        (void)memory[at];
}

static void map_file(const char *path)
{
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        die(path);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    read_all(mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0), size);
}

static void share(size_t size, uint64_t workers)
{
    char *segment = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    read_all(segment, size);
    int done[2];
    if (pipe(done) != 0)
        die("pipe");
    for (char byte = 0; workers > 0; workers--) {
        if (fork() == 0) {
            read_all(segment, size);
            if (write(done[1], &byte, 1) == 1)
                pause();
            exit(0);
        }
        if (read(done[0], &byte, 1) != 1)
            die("read");
    }
}

static void leave_zombies(uint64_t count)
{
    for (siginfo_t info; count > 0; count--) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        if (child < 0 || waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT) != 0)
            die("fork");
    }
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "file") == 0)
        map_file(argv[2]);
    else if (argc == 4 && strcmp(argv[1], "shared") == 0)
        share(number(argv[2]) << 20, number(argv[3]));
    else if (argc == 3 && strcmp(argv[1], "zombies") == 0)
        leave_zombies(number(argv[2]));
    else
        usage("holder file PATH | shared MIB WORKERS | zombies COUNT");
    say_ready();
    pause();
    return 0;
}
