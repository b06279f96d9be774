/* Makes exactly COUNT getppid system calls. */
#include <sys/syscall.h>

#include "workload.h"

int main(int argc, char **argv)
{
    if (argc != 2)
        usage("caller COUNT");
    for (uint64_t left = number(argv[1]); left > 0; left--)
        syscall(SYS_getppid);
    return 0;
}
