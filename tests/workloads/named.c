/* Takes NAME as its task name, then makes 1,000 faults and 100 sleeps a second. */
#include <sys/prctl.h>

#include "workload.h"

int main(int argc, char **argv)
{
    if (argc < 2)
        usage("named NAME [SECONDS]");
    if (prctl(PR_SET_NAME, argv[1]) != 0)
        die("prctl");
    say_ready();
    fault_steadily(1000, 100, argc > 2 ? seconds_as_ns(argv[2]) : FOREVER);
    return 0;
}
