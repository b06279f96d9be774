/* The rules of src/diagnose on recordings of real workloads. */
#include <stdio.h>

#include "store/recording.h"
#include "tests/support/examined_run.h"

static void assert_recording(const char *name, bool whole_machine, const char *expected,
                             const char *words)
{
    char path[100];
    snprintf(path, sizeof path, "tests/fixtures/diagnose/%s.rec", name);
    struct error error = {0};
    struct recording_reader *reader = recording_open(path, &error);
    assert_non_null(reader);
    struct run run = run_begin(whole_machine);
    struct frame *frame;
    for (enum recording_status status;
         (status = recording_next(reader, &frame, &error)) != RECORDING_END;) {
        assert_int_not_equal(status, RECORDING_DAMAGE);
        if (status == RECORDING_FRAME)
            run_take(&run, frame);
    }
    recording_close(reader);
    assert_finds(run_summarize(&run), expected);
    if (words && !strstr(run.summary->list.items->text, words))
        fail_msg("%s", run.summary->list.items->text);
    run_end(&run);
}

static void recorded_workloads_get_their_findings(void **state)
{
    (void)state;
    /* Each was made with `ratetop --record FILE --no-profile --no-commands`, most with --waits. */
    static const struct {
        const char *recording, *expected, *words;
    } cases[] = {
        /* A spin with a CPU to itself. */
        {"healthy", "own-code spin spin", "is simply running"},
        /* Two spins, pinned to CPU 0. */
        {"contention", "cpu-contention spin hog", "50% of its time for a CPU, mostly behind hog"},
        /* A spin in a cgroup with 20 ms of each 100. */
        {"quota", "cpu-quota spin spin",
         "78% of its time because its cgroup has used up its CPU "
         "quota of 0.2 CPUs"},
        {"quota-without-waits", "cpu-quota spin spin", "about 80% of its time"},
        /* waiter syncs 300 */
        {"disk", "disk waiter waiter", "51% of its time for the disk, mostly in fdatasync"},
        /* sleep 1 */
        {"sleep", "idle sleep -", "It sleeps in clock_nanosleep"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_recording(cases[i].recording, false, cases[i].expected, cases[i].words);
}

/* Cases of `make diagnose`, from DIAGNOSE=--fixture. Each is judged as if it were the machine. */
static void staged_machines_get_their_findings(void **state)
{
    (void)state;
    static const struct {
        const char *recording, *expected, *words;
    } cases[] = {
        {"flock-holder-sleeps", "blocked billing backup", "/orders.lock"},
        {"threads-lock-in-opposite-orders", "deadlock bank bank", "on mutex 0x"},
        {"spin-on-eagain", "busy-poll poller poller", "recvfrom fails with EAGAIN"},
        {"cgroup-limits-writes", "disk-limit exporter exporter", "limit of wbps=2097152"},
        {"leak-towards-a-limit", "memory-growth leaker leaker", "its limit of 300 MiB"},
        {"service-killed-for-memory", "oom-kill importer -", "a limit of 48 MiB"},
        {"service-segfaults", "crash-loop thumbnailer -", "keeps dying of SIGSEGV"},
        {"out-of-descriptors", "limit-reached indexer -", "openat failed with EMFILE"},
        {"full-accept-queue", "listen-overflow app app", "does not accept connections"},
        {"packets-are-dropped", "packet-loss browser -", "of its TCP segments again"},
        {"memory-high", "memory-limit cache cache", "at its limit of 16 MiB"},
        {"swapping", "memory-shortage cache analytics", "the machine swaps"},
        {"direct-reclaim", "memory-shortage cache analytics", "must reclaim"},
        {"nginx-under-light-load", "", NULL},
        {"postgres-warms-its-buffers", "", NULL},
        {"script-whose-commands-say-no", "", NULL},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_recording(cases[i].recording, true, cases[i].expected, cases[i].words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recorded_workloads_get_their_findings),
        cmocka_unit_test(staged_machines_get_their_findings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
