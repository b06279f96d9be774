/*
 * Makes known system calls. `known N`: N of getppid, N / 2 of close that fail, and one each of 100
 * that do not exist. `narrow N`: N of the 32-bit getpid, on x86-64. `endless`: reads, for ever.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "workload.h"

enum {
    FIRST_UNUSED_NUMBER = 700,
    GETPID_32 = 20, /* writev, for a 64-bit task */
};

static void call_known(uint64_t count)
{
    for (long unused = FIRST_UNUSED_NUMBER; unused < FIRST_UNUSED_NUMBER + 100; unused++)
        syscall(unused);
    for (uint64_t i = 0; i < count; i++) {
        syscall(SYS_getppid);
        if (i % 2)
            syscall(SYS_close, -1);
    }
}

static void call_narrow(uint64_t count)
{
#ifdef __x86_64__
    for (uint64_t i = 0; i < count; i++) {
        long result = GETPID_32;
        __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    }
#else
    (void)count;
    usage("syscalls narrow needs x86-64");
#endif
}

int main(int argc, char **argv)
{
    int zeroes = open("/dev/zero", O_RDONLY);
    char byte;
    say_ready();
    if (argc == 3 && strcmp(argv[1], "known") == 0)
        call_known(number(argv[2]));
    else if (argc == 3 && strcmp(argv[1], "narrow") == 0)
        call_narrow(number(argv[2]));
    else if (argc == 2 && strcmp(argv[1], "endless") == 0)
        while (read(zeroes, &byte, 1) == 1)
            continue;
    else
        usage("syscalls known|narrow COUNT, or syscalls endless");
    return 0;
}
