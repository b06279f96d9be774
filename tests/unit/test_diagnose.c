/* The rules of src/diagnose at their limits, on built frames. */
#include <math.h>

#include "model/cgroup_rows.h"
#include "model/keyed_rows.h"
#include "model/wait_edges.h"
#include "tests/support/played_run.h"

#define MIB ((uint64_t)1 << 20)

/* The decoy uses more CPU than the hog, but elsewhere. */
static void hog_and_decoy(struct frame *frame, uint64_t queued_ns)
{
    queue_behind(frame, add_process(frame, 10, "victim", 200 * MS, FIELD_WAIT_TIMER), 20,
                 queued_ns);
    queue_behind(frame, add_process(frame, 20, "hog", 800 * MS, FIELD_WAIT_TIMER), 10,
                 queued_ns / 4);
    add_process(frame, 30, "decoy", NS_PER_S, FIELD_WAIT_TIMER);
}

static void contention_blames_who_had_the_cpu_from_a_fifth_of_the_time(void **state)
{
    (void)state;
    assert_scene(hog_and_decoy, 201 * MS, true, "cpu-contention victim hog");
    assert_scene(hog_and_decoy, 199 * MS, true, "");
}

/* The hook saw `seen_ns` of the victim's long waits, and in those only a small task. */
static void long_waits(struct frame *frame, uint64_t seen_ns)
{
    struct task_row *victim = add_process(frame, 10, "victim", 50 * MS, FIELD_WAIT_TIMER);
    queue_behind(frame, victim, 30, seen_ns);
    frames_set(frame, victim, FIELD_RUNQ_NS, 950 * MS);
    frames_set(frame, victim, FIELD_LAST_CPU, 0);
    frames_set(frame, add_process(frame, 20, "hog", 940 * MS, FIELD_WAIT_TIMER), FIELD_LAST_CPU, 0);
    frames_set(frame, add_process(frame, 30, "small", 10 * MS, FIELD_WAIT_TIMER), FIELD_LAST_CPU,
               0);
    frames_set(frame, add_process(frame, 40, "decoy", NS_PER_S, FIELD_WAIT_TIMER), FIELD_LAST_CPU,
               1);
}

static void a_wait_that_the_hook_saw_little_of_is_blamed_on_who_ran_there(void **state)
{
    (void)state;
    assert_scene(long_waits, 10 * MS, true, "cpu-contention victim hog");
}

static void behind_a_monitor(struct frame *frame, uint64_t is_ratetop)
{
    queue_behind(frame, add_process(frame, 10, "cc", 600 * MS, FIELD_WAIT_OTHER), 20, 400 * MS);
    add_process(frame, 20, is_ratetop ? "ratetop" : "top", 400 * MS, FIELD_WAIT_TIMER);
}

static void behind_ratetop_and_a_thread_with_no_row(struct frame *frame, uint64_t unused)
{
    (void)unused;
    behind_a_monitor(frame, true);
    frame_add_row(frame, ROWS_OUTSIDE,
                  KEY_OF({.task = &(struct task_key){21, 20, 21, "ratetop"}}, {.text = "ratetop"}));
}

static void ratetop_itself_makes_no_finding(void **state)
{
    (void)state;
    assert_scene(behind_a_monitor, false, true, "cpu-contention cc top");
    assert_scene(behind_a_monitor, true, true, "");
    assert_scene(behind_ratetop_and_a_thread_with_no_row, 0, true, "");
}

static void target_on_one_cpu(struct frame *frame, uint64_t sibling_ns)
{
    struct task_row *victim = frames_task(frame, 10, "victim", 300 * MS, COUNTS(100));
    frames_set(frame, victim, FIELD_RUNQ_NS, 700 * MS);
    frames_set(frame, victim, FIELD_LAST_CPU, 0);
    frames_set(frame, frames_task(frame, 20, "sibling", sibling_ns, NULL), FIELD_LAST_CPU, 0);
}

static void a_task_of_the_target_is_blamed_only_if_it_explains_the_wait(void **state)
{
    (void)state;
    assert_scene(target_on_one_cpu, 700 * MS, false, "cpu-contention victim sibling");
    assert_scene(target_on_one_cpu, 400 * MS, false, "cpu-contention victim -");
}

static void two_jobs(struct frame *frame, uint64_t queued_ns)
{
    add_process(frame, 10, "make", MS, FIELD_WAIT_CHILD);
    int32_t first = 100 + 2 * (int32_t)frame->seq;
    for (int32_t pid = first; pid < first + 2; pid++) {
        struct task_row *job =
            add_process(frame, pid, "cc", NS_PER_S - queued_ns, FIELD_WAIT_OTHER);
        queue_behind(frame, job, pid ^ 1, queued_ns);
        job->info.ppid = 10;
        job->info.born_ns = frame->start_ns;
        job->info.ended_ns = frame->start_ns + NS_PER_S;
        job->info.process_exited = true;
    }
}

static void the_jobs_of_a_build_must_lose_more_to_each_other(void **state)
{
    (void)state;
    struct run run = run_begin(true);
    play(&run, two_jobs, 450 * MS, 8);
    assert_finds(run.now, "");
    play(&run, two_jobs, 850 * MS, 5);
    assert_finds(run.now, "cpu-contention cc make");
    run_end(&run);
}

/* Without BPF a job's driver may have no row, and its rival is a guess. */
static void two_jobs_without_bpf(struct frame *frame, uint64_t knows_cpu)
{
    int32_t first = 100 + 2 * (int32_t)frame->seq;
    for (int32_t pid = first; pid < first + 2; pid++) {
        struct task_row *job = add_process(frame, pid, "cc1", 520 * MS, FIELD_WAIT_QUEUED);
        frames_set(frame, job, FIELD_RUNQ_NS, 480 * MS);
        if (knows_cpu)
            frames_set(frame, job, FIELD_LAST_CPU, 0);
        job->info.ppid = 1000 + pid;
        job->info.born_ns = frame->start_ns;
        job->info.ended_ns = frame->start_ns + NS_PER_S;
        job->info.process_exited = true;
    }
}

static void that_holds_too_where_their_ancestor_is_not_known(void **state)
{
    (void)state;
    for (int knows_cpu = 0; knows_cpu <= 1; knows_cpu++) {
        struct run run = run_begin(true);
        play(&run, two_jobs_without_bpf, (uint64_t)knows_cpu, 8);
        assert_finds(run.now, "");
        assert_finds(run_summarize(&run), "");
        run_end(&run);
    }
}

static void a_finding_holds_through_a_dip_and_keeps_its_start(void **state)
{
    (void)state;
    struct run run = run_begin(true);
    play(&run, hog_and_decoy, 0, 10);
    play(&run, hog_and_decoy, 600 * MS, 3);
    assert_finds(run.now, "cpu-contention victim hog");
    uint64_t since_ns = run.now->list.items->since_ns;
    assert_int_equal(run.now->list.items->until_ns - since_ns, 3 * NS_PER_S);
    for (int second = 0; second < 10; second++) {
        play(&run, hog_and_decoy, 150 * MS, 1);
        assert_finds(run.now, "cpu-contention victim hog");
        assert_int_equal(run.now->list.items->since_ns, since_ns);
    }
    run_end(&run);
}

static void a_summary_keeps_a_trouble_that_is_over(void **state)
{
    (void)state;
    struct run run = run_begin(true);
    play(&run, hog_and_decoy, 0, 30);
    play(&run, hog_and_decoy, 600 * MS, 6);
    play(&run, hog_and_decoy, 0, 20);
    assert_finds(run.now, "");
    assert_finds(run_summarize(&run), "cpu-contention victim hog");
    const struct finding *past = run.summary->list.items;
    assert_true(past->over);
    assert_int_equal(past->until_ns - past->since_ns, 6 * NS_PER_S);
    assert_int_equal(lround(past->lost_pct), 60);
    run_end(&run);
}

/* The proxy waits 90% of its time for `replies` replies, and the server waits for it in between. */
static void proxy_and_server(struct frame *frame, uint64_t replies)
{
    add_edge(frame, add_process(frame, 10, "proxy", 10 * MS, FIELD_WAIT_INPUT),
             (struct wait_edge){TASK(20), VIA_SOCKET, "TCP port 80", replies, 900 * MS, 900 * MS});
    struct task_row *server = add_process(frame, 20, "server", 10 * MS, FIELD_WAIT_TIMER);
    add_edge(frame, server, (struct wait_edge){TASK(10), VIA_SOCKET, NULL, replies, 0, 90 * MS});
    add_edge(frame, server, (struct wait_edge){NULL, VIA_TIMER, NULL, replies, 0, 900 * MS});
}

static void only_slow_replies_are_harm(void **state)
{
    (void)state;
    assert_scene(proxy_and_server, 5, true, "blocked proxy server");
    assert_scene(proxy_and_server, 500, true, "");
}

/* A request has had no answer. The server is idle, or else waits for a file lock. */
static void unanswered(struct frame *frame, uint64_t server_is_locked_out)
{
    add_edge(frame, add_process(frame, 10, "client", 0, FIELD_WAIT_INPUT),
             (struct wait_edge){TASK(20), VIA_SOCKET, NULL, 0, NS_PER_S, NS_PER_S});
    struct task_row *server = add_process(
        frame, 20, "server", 0, server_is_locked_out ? FIELD_WAIT_LOCK : FIELD_WAIT_INPUT);
    if (server_is_locked_out)
        add_edge(frame, server,
                 (struct wait_edge){TASK(30), VIA_FILE_LOCK, "/l", 0, NS_PER_S, NS_PER_S});
    add_process(frame, 30, "holder", 0, FIELD_WAIT_TIMER);
}

static void a_chain_ends_at_the_holder_and_a_subscription_is_no_harm(void **state)
{
    (void)state;
    assert_scene(unanswered, true, true, "blocked client holder");
    assert_scene(unanswered, false, true, "");
}

static void request_in_hand(struct frame *frame, uint64_t blocked_ns)
{
    add_edge(frame, add_process(frame, 10, "client", 0, FIELD_WAIT_INPUT),
             (struct wait_edge){TASK(20), VIA_SOCKET, NULL, 0, NS_PER_S, NS_PER_S});
    add_edge(frame, add_process(frame, 20, "server", 0, FIELD_WAIT_INPUT),
             (struct wait_edge){NULL, VIA_UNKNOWN, NULL, 0, blocked_ns, NS_PER_S});
}

static void a_server_that_is_blocked_by_something_unknown_ends_the_chain(void **state)
{
    (void)state;
    assert_scene(request_in_hand, NS_PER_S, true, "blocked client server");
    assert_scene(request_in_hand, 0, true, "");
}

static void pipeline(struct frame *frame, uint64_t brief)
{
    int32_t pid = brief ? 100 + (int32_t)frame->seq : 100;
    struct task_row *writer = add_process(frame, pid, "tar", 100 * MS, FIELD_WAIT_OUTPUT);
    writer->info.process_exited = brief;
    writer->info.born_ns = brief ? frame->start_ns + 1 : 0;
    writer->info.ended_ns = brief ? frame->start_ns + NS_PER_S : 0;
    add_edge(frame, writer, (struct wait_edge){TASK(20), VIA_PIPE, NULL, 50, 900 * MS, 900 * MS});
    add_process(frame, 20, "gzip", NS_PER_S, FIELD_WAIT_INPUT);
}

static void a_brief_writer_may_wait_for_a_busy_reader(void **state)
{
    (void)state;
    assert_scene(pipeline, false, true, "blocked tar gzip");
    assert_scene(pipeline, true, true, "");
}

/* As an ordinary user sees it: with edges, but no wait states. */
static void frozen_server(struct frame *frame, uint64_t frozen)
{
    add_edge(frame, frames_task(frame, 10, "client", 0, NULL),
             (struct wait_edge){TASK(20), VIA_SOCKET, NULL, 0, NS_PER_S, NS_PER_S});
    add_edge(
        frame, frames_task(frame, 20, "server", 0, NULL),
        (struct wait_edge){NULL, VIA_UNKNOWN, frozen ? WAIT_WHAT_FROZEN : NULL, 0, 0, NS_PER_S});
}

static void a_frozen_server_is_found_without_the_hooks(void **state)
{
    (void)state;
    assert_scene(frozen_server, true, true, "blocked client server");
    assert_scene(frozen_server, false, true, "");
}

/* Three tellers queue for a lock. Most wake-ups come from another teller, and not from `log`. */
static void convoy(struct frame *frame, uint64_t holder_state)
{
    for (int32_t tid = 11; tid <= 14; tid++) {
        bool holds = tid == 14;
        struct task_row *task = add_process(frame, tid, holds ? "log" : "bank", 50 * MS,
                                            holds ? (enum field_id)holder_state : FIELD_WAIT_LOCK);
        task->info.pid = 11;
        task->info.process_id = 11;
        memcpy(task->info.process_name, "bank", sizeof "bank");
        if (holds)
            break;
        int32_t next = 11 + (tid - 10) % 3;
        add_edge(frame, task,
                 (struct wait_edge){TASK(next), VIA_FUTEX, NULL, 9, 750 * MS, 750 * MS});
        add_edge(frame, task, (struct wait_edge){TASK(14), VIA_FUTEX, NULL, 3, 200 * MS, 200 * MS});
    }
}

static void a_convoy_is_blamed_on_the_holder_and_not_on_a_fellow_waiter(void **state)
{
    (void)state;
    struct run run = run_begin(true);
    play(&run, convoy, FIELD_WAIT_TIMER, 3);
    assert_finds(run.now, "blocked bank bank");
    assert_int_equal(run.now->list.items->culprit.tid, 14);
    run_end(&run);
}

/* Without the hooks: it reads back what its cgroup's limit made it drop. */
static void rereader(struct frame *frame, uint64_t refaults)
{
    struct task_row *task = frames_task(frame, 10, "searcher", 500 * MS, NULL);
    frames_set(frame, task, FIELD_READ_BYTES, 40 * MIB);
    frames_set(frame, task, FIELD_RSS_BYTES, 10 * MIB);
    frames_set(frame, task, FIELD_MEMORY_CGROUP, cgroup_row_id("/app"));
    struct row *cgroup = frame_cgroup_row(frame, "/app");
    row_set(frame, cgroup, FIELD_CGROUP_MEMORY_HITS, (struct cell){10000, QUALITY_EXACT});
    row_set(frame, cgroup, FIELD_CGROUP_REFAULTS, (struct cell){refaults, QUALITY_EXACT});
    frame_set_machine(frame, FIELD_PRESSURE_MEMORY_NS, (struct cell){30 * MS, QUALITY_EXACT});
    frame_set_machine(frame, FIELD_PRESSURE_IO_NS, (struct cell){200 * MS, QUALITY_EXACT});
}

static void refaults_under_a_limit_are_found_without_the_hooks(void **state)
{
    (void)state;
    assert_scene(rereader, 10000, true, "memory-limit searcher searcher");
    assert_scene(rereader, 0, true, "");
}

static void two_lockers(struct frame *frame, uint64_t asleep_for_ns)
{
    for (int32_t pid = 10; pid <= 20; pid += 10) {
        struct task_row *task = add_process(frame, pid, "locker", 0, FIELD_WAIT_LOCK);
        uint64_t count = asleep_for_ns < NS_PER_S ? 50 : 0;
        add_edge(frame, task,
                 (struct wait_edge){TASK(30 - pid), VIA_FUTEX, NULL, count, NS_PER_S, NS_PER_S});
        frames_set(frame, task, FIELD_ASLEEP_FOR_NS, asleep_for_ns);
    }
}

static void taking_turns_with_a_lock_is_no_deadlock(void **state)
{
    (void)state;
    assert_scene(two_lockers, 60 * NS_PER_S, true, "deadlock locker locker");
    assert_scene(two_lockers, 10 * MS, true, "blocked locker locker");
}

/* Each of three threads sleeps a third of the time, and for the rest waits to be woken by `waker`.
 */
static void three_sleepers(struct frame *frame, uint64_t waker)
{
    for (int32_t tid = 10; tid <= 13; tid++) {
        struct task_row *thread = add_process(frame, tid, "app", MS, FIELD_WAIT_TIMER);
        thread->info.pid = 10;
        thread->info.process_id = frame->tasks.items[0].info.process_id;
        if (tid == 13)
            continue;
        frames_set(frame, thread, FIELD_WAIT_TIMER, 333 * MS);
        frames_set(frame, thread, FIELD_WAIT_LOCK, 666 * MS);
        int32_t by = waker ? (int32_t)waker : 10 + (tid + 1) % 3;
        add_edge(frame, thread, (struct wait_edge){TASK(by), VIA_FUTEX, NULL, 3, 0, 666 * MS});
    }
}

static void threads_that_sleep_in_turn_share_a_lock_unless_another_feeds_them(void **state)
{
    (void)state;
    assert_scene(three_sleepers, 0, true, "blocked app app");
    assert_scene(three_sleepers, 13, true, "");
}

/* As in a JVM, all sleeps are on futexes, and the busiest thread is not one of the pool. */
static void three_java_threads(struct frame *frame, uint64_t holders_pause)
{
    for (int32_t tid = 10; tid <= 13; tid++) {
        struct task_row *thread = add_process(frame, tid, tid == 10 ? "java" : "pool",
                                              tid == 10 ? 9 * MS : MS, FIELD_WAIT_LOCK);
        thread->info.pid = 10;
        thread->info.process_id = frame->tasks.items[0].info.process_id;
        if (tid == 10)
            continue;
        add_edge(frame, thread,
                 (struct wait_edge){NULL, VIA_TIMER, holders_pause ? WAIT_WHAT_PAUSE : "", 3, 0,
                                    333 * MS});
        add_edge(
            frame, thread,
            (struct wait_edge){TASK(tid == 13 ? 11 : tid + 1), VIA_FUTEX, NULL, 3, 0, 666 * MS});
    }
}

static void a_monitor_whose_holder_sleeps_is_told_from_a_pool_with_a_schedule(void **state)
{
    (void)state;
    assert_scene(three_java_threads, true, true, "blocked pool pool");
    assert_scene(three_java_threads, false, true, "");
}

/* 100 MiB under a limit of 200. An odd `bytes` comes only once. */
static void grower(struct frame *frame, uint64_t bytes)
{
    struct task_row *task = add_process(frame, 10, "grower", MS, FIELD_WAIT_TIMER);
    frames_set(frame, task, FIELD_ANON_CHANGE_BYTES, bytes % 2 && frame->seq != 2 ? 4096 : bytes);
    frames_set(frame, task, FIELD_MEMORY_CGROUP, cgroup_row_id("/app"));
    struct row *cgroup = frame_cgroup_row(frame, "/app");
    row_set(frame, cgroup, FIELD_CGROUP_MEMORY_LIMIT_BYTES,
            (struct cell){200 * MIB, QUALITY_EXACT});
    row_set(frame, cgroup, FIELD_CGROUP_ANON_BYTES, (struct cell){100 * MIB, QUALITY_EXACT});
}

static void growth_must_be_steady_and_reach_its_limit_within_the_hour(void **state)
{
    (void)state;
    assert_scene(grower, 30 * 1024, true, "memory-growth grower grower");
    assert_scene(grower, 28 * 1024, true, "");
    assert_scene(grower, 50 * MIB + 1, true, "");
}

static void poller(struct frame *frame, uint64_t useful_calls)
{
    struct task_row *task = add_process(frame, 10, "poller", NS_PER_S, FIELD_WAIT_TIMER);
    frames_set(frame, task, FIELD_SYSCALLS, 0);
    frames_set(frame, task, FIELD_ERRORS, 0);
    row_add_entry(frame, &task->row, FIELD_SYSCALLS, KEY_TEXT("read"),
                  COUNTS(100000 + useful_calls, 100000, 0));
    row_add_entry(frame, &task->row, FIELD_ERRORS, KEY_OF({.text = "read"}, {.text = "EAGAIN"}),
                  COUNTS(100000));
}

static void a_server_that_reads_until_eagain_does_not_spin(void **state)
{
    (void)state;
    assert_scene(poller, 10, true, "busy-poll poller poller");
    assert_scene(poller, 100000, true, "");
    assert_scene(poller, 100000, false, "own-code poller poller");
}

/* In a network namespace whose counts the machine's do not include. */
static void listener(struct frame *frame, uint64_t retransmits)
{
    struct task_row *task = add_process(frame, 50, "server", MS, FIELD_WAIT_INPUT);
    frames_set(frame, task, FIELD_NET_RETRANSMITS, retransmits);
    frames_set(frame, task, FIELD_NET_SEGMENTS, 50);
    frames_set(frame, task, FIELD_NET_OVERFLOWS, 0);
    row_add_entry(frame, &task->row, FIELD_NET_OVERFLOWS, KEY_OF({.number = 80}), COUNTS(2));
}

static void a_listener_on_a_lossy_path_does_not_overflow(void **state)
{
    (void)state;
    assert_scene(listener, 0, true, "listen-overflow server server");
    assert_scene(listener, 5, true, "packet-loss server -");
}

static void late_acknowledgements(struct frame *frame, uint64_t queued_ns)
{
    listener(frame, 5);
    hog_and_decoy(frame, queued_ns);
}

static void retransmits_rank_below_a_lack_of_cpu(void **state)
{
    (void)state;
    assert_scene(late_acknowledgements, 400 * MS, true,
                 "cpu-contention victim hog; packet-loss server -");
}

static void database_and_backup(struct frame *frame, uint64_t backup_bytes)
{
    frame->fields = fields_without(frame->fields, FIELDS(FIELD_DISK_IO));
    struct task_row *database = add_process(frame, 10, "database", 100 * MS, FIELD_WAIT_DISK);
    add_edge(frame, database, (struct wait_edge){NULL, VIA_DISK, "vda", 90, 900 * MS, 900 * MS});
    frames_set(frame, database, FIELD_WRITE_BYTES, MIB);
    frames_set(frame, add_process(frame, 20, "backup", 100 * MS, FIELD_WAIT_TIMER),
               FIELD_WRITE_BYTES, backup_bytes);
}

/* Each child waits for a larger share of its life than the database, but not for long. */
static void database_and_brief_writers(struct frame *frame, uint64_t bytes)
{
    database_and_backup(frame, 0);
    struct task_row *child =
        add_process(frame, 100 + (int32_t)frame->seq, "dd", MS, FIELD_WAIT_DISK);
    child->info.ppid = 20;
    child->info.born_ns = frame->start_ns + MS;
    child->info.ended_ns = frame->start_ns + 391 * MS;
    child->info.process_exited = true;
    frames_set(frame, child, FIELD_WAIT_DISK, 389 * MS);
    frames_set(frame, child, FIELD_WRITE_BYTES, bytes);
    add_edge(frame, child, (struct wait_edge){NULL, VIA_DISK, "vda", 9, 389 * MS, 389 * MS});
}

static void a_brief_wait_does_not_hide_a_long_one(void **state)
{
    (void)state;
    assert_scene(database_and_brief_writers, 100 * MIB, true, "disk database backup");
}

static void the_largest_writer_is_blamed_also_without_bytes_by_disk(void **state)
{
    (void)state;
    assert_scene(database_and_backup, 100 * MIB, true, "disk database backup");
    assert_scene(database_and_backup, 0, true, "disk database database");
}

static void stolen(struct frame *frame, uint64_t steal_ns)
{
    add_process(frame, 10, "worker", NS_PER_S - steal_ns, FIELD_WAIT_OTHER);
    frame_set_machine(frame, FIELD_STEAL_NS, (struct cell){steal_ns, QUALITY_EXACT});
}

static void steal_counts_from_a_quarter(void **state)
{
    (void)state;
    assert_scene(stolen, 260 * MS, true, "cpu-steal worker -");
    assert_scene(stolen, 240 * MS, true, "");
}

static void random_frames_give_worded_findings(void **state)
{
    (void)state;
    uint64_t seed = 1;
    size_t found = 0;
    for (int round = 0; round < 40; round++) {
        struct run run = run_begin(round % 2);
        for (uint64_t seq = 1; seq <= 8; seq++)
            run_take(&run, frames_random(&seed, seq));
        run_summarize(&run);
        VEC_FOREACH (finding, &run.summary->list) {
            assert_true(*finding->text && *finding->advice);
            assert_false(finding->lost_pct < 0 || finding->lost_pct > 100);
            found++;
        }
        run_end(&run);
    }
    assert_true(found > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(contention_blames_who_had_the_cpu_from_a_fifth_of_the_time),
        cmocka_unit_test(a_wait_that_the_hook_saw_little_of_is_blamed_on_who_ran_there),
        cmocka_unit_test(a_monitor_whose_holder_sleeps_is_told_from_a_pool_with_a_schedule),
        cmocka_unit_test(threads_that_sleep_in_turn_share_a_lock_unless_another_feeds_them),
        cmocka_unit_test(the_jobs_of_a_build_must_lose_more_to_each_other),
        cmocka_unit_test(that_holds_too_where_their_ancestor_is_not_known),
        cmocka_unit_test(a_finding_holds_through_a_dip_and_keeps_its_start),
        cmocka_unit_test(a_summary_keeps_a_trouble_that_is_over),
        cmocka_unit_test(only_slow_replies_are_harm),
        cmocka_unit_test(a_chain_ends_at_the_holder_and_a_subscription_is_no_harm),
        cmocka_unit_test(a_server_that_is_blocked_by_something_unknown_ends_the_chain),
        cmocka_unit_test(a_brief_writer_may_wait_for_a_busy_reader),
        cmocka_unit_test(a_frozen_server_is_found_without_the_hooks),
        cmocka_unit_test(a_convoy_is_blamed_on_the_holder_and_not_on_a_fellow_waiter),
        cmocka_unit_test(refaults_under_a_limit_are_found_without_the_hooks),
        cmocka_unit_test(ratetop_itself_makes_no_finding),
        cmocka_unit_test(a_task_of_the_target_is_blamed_only_if_it_explains_the_wait),
        cmocka_unit_test(taking_turns_with_a_lock_is_no_deadlock),
        cmocka_unit_test(growth_must_be_steady_and_reach_its_limit_within_the_hour),
        cmocka_unit_test(a_server_that_reads_until_eagain_does_not_spin),
        cmocka_unit_test(a_listener_on_a_lossy_path_does_not_overflow),
        cmocka_unit_test(the_largest_writer_is_blamed_also_without_bytes_by_disk),
        cmocka_unit_test(a_brief_wait_does_not_hide_a_long_one),
        cmocka_unit_test(retransmits_rank_below_a_lack_of_cpu),
        cmocka_unit_test(steal_counts_from_a_quarter),
        cmocka_unit_test(random_frames_give_worded_findings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
