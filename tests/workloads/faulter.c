/*
 * Touches FAULTS fresh pages and sleeps SLEEPS times (default 200) in each wall second.
 * -w: touch that many pages first; -d: end after that long; -x: with that exit status.
 */
#include "workload.h"

int main(int argc, char **argv)
{
    const char *synopsis = "faulter [-w PAGES] [-d SECONDS] [-x STATUS] FAULTS [SLEEPS]";
    uint64_t warm_up_pages = 0;
    uint64_t run_ns = FOREVER;
    int status = 0;
    for (int option; (option = getopt(argc, argv, "w:d:x:")) != -1;) {
        if (option == 'w')
            warm_up_pages = number(optarg);
        else if (option == 'd')
            run_ns = seconds_as_ns(optarg);
        else if (option == 'x')
            status = (int)number(optarg);
        else
            usage(synopsis);
    }
    uint64_t sleeps_per_s = optind + 1 < argc ? number(argv[optind + 1]) : 200;
    if (optind == argc || sleeps_per_s == 0)
        usage(synopsis);

    uint64_t start_ns = now_ns();
    struct page_pool pool = pool_create();
    touch_pages(&pool, warm_up_pages);
    say_ready();
    uint64_t spent_ns = now_ns() - start_ns;
    fault_steadily(number(argv[optind]), sleeps_per_s, run_ns > spent_ns ? run_ns - spent_ns : 0);
    return status;
}
