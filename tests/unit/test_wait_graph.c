/* Chains, waiters and cycles, on built frames. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "diagnose/wait_graph.h"
#include "model/wait_edges.h"
#include "tests/support/frames.h"

#define MS NS_PER_MS
#define TASK(pid) (&(struct task_key){pid, pid, pid, ""})

static struct frame *begin(void)
{
    struct frame *frame = frames_begin(1, "context-switches");
    frame->fields = fields_without(FIELDS_ALL, FIELDS(FIELD_CHOSEN));
    return frame;
}

/* A process that runs for whatever its one edge leaves of the second. */
static struct task_row *add(struct frame *frame, int32_t pid, const char *name,
                            struct wait_edge edge)
{
    struct task_row *task = frames_task(frame, pid, name, NS_PER_S - edge.ns, COUNTS(1));
    edge.what = "";
    frames_set(frame, task, FIELD_WAITS_FOR, 0);
    if (edge.ns)
        row_add_wait_edge(frame, &task->row, &edge);
    return task;
}

static struct wait_edge sleep_for(const struct task_key *task, enum wait_via via, uint64_t ms,
                                  bool blocked)
{
    return (struct wait_edge){task, via, "", 10, blocked ? ms * MS : 0, ms * MS};
}

/* The names of the first task's chain, then " <" and those of its waiters. Releases the frame. */
static void assert_first_has(struct frame *frame, const char *expected)
{
    frame_seal(frame);
    struct wait_graph *graph = wait_graph_create(frame, NULL, 0);
    struct row_waits waits;
    struct strbuf names = {0};
    wait_graph_read_tasks(graph, (uint32_t[]){0}, 1, &waits);
    for (const struct hop *hop = waits.chain.hops; hop < waits.chain.hops + waits.chain.count;
         hop++)
        strbuf_printf(&names, "%s ", hop->task.name ? hop->task.name : hop->via);
    strbuf_putc(&names, '<');
    for (size_t i = 0; i < waits.waiter_count; i++)
        strbuf_printf(&names, " %s*%zu", waits.waiters[i].hop.task.name,
                      waits.waiters[i].thread_count);
    assert_string_equal(strbuf_text(&names), expected);
    strbuf_free(&names);
    row_waits_free(&waits);
    wait_graph_destroy(graph);
    frame_release(frame);
}

static void assert_server_gives(uint64_t client_ms, struct wait_edge server, const char *expected)
{
    struct frame *frame = begin();
    add(frame, 1, "client", sleep_for(TASK(2), VIA_SOCKET, client_ms, true));
    add(frame, 2, "server", server);
    add(frame, 3, "third", (struct wait_edge){0});
    assert_first_has(frame, expected);
}

static void a_chain_takes_only_sleeps_that_explain_the_wait(void **state)
{
    (void)state;
    assert_server_gives(950, sleep_for(TASK(3), VIA_FUTEX, 900, false), "server third <");
    assert_server_gives(950, sleep_for(NULL, VIA_TIMER, 900, false), "server timer <");
    /* Pauses between requests, which the server's own work lasts as long as. */
    assert_server_gives(400, sleep_for(TASK(3), VIA_FUTEX, 600, false), "server <");
    assert_server_gives(400, sleep_for(NULL, VIA_TIMER, 600, false), "server <");
    assert_server_gives(950, sleep_for(TASK(3), VIA_SOCKET, 900, false), "server <");
}

static void an_idle_pool_does_not_outrank_a_blocked_waiter(void **state)
{
    (void)state;
    struct frame *frame = begin();
    add(frame, 1, "holder", (struct wait_edge){0});
    for (int32_t pid = 2; pid < 102; pid++)
        add(frame, pid, "pool", sleep_for(TASK(1), VIA_FUTEX, 990, false));
    add(frame, 200, "buyer", sleep_for(TASK(1), VIA_FILE_LOCK, 100, true));
    assert_first_has(frame, "< buyer*1 pool*100");
}

static void assert_open_wait_gives(enum wait_via via, const char *expected)
{
    struct frame *frame = begin();
    struct task_row *waiter = add(frame, 1, "waiter", sleep_for(TASK(2), via, 600, false));
    row_add_wait_edge(frame, &waiter->row,
                      &(struct wait_edge){NULL, VIA_UNKNOWN, "", 0, 400 * MS, 400 * MS});
    add(frame, 2, "other", (struct wait_edge){0});
    assert_first_has(frame, expected);
}

static void an_open_wait_for_a_lock_does_not_hide_who_ended_the_others(void **state)
{
    (void)state;
    assert_open_wait_gives(VIA_OTHER, "other <");
    assert_open_wait_gives(VIA_SOCKET, "unknown <"); /* a wait for the next request */
}

static void a_ring_of_any_length_is_one_cycle(void **state)
{
    (void)state;
    enum {
        RING = 500,
        TAIL = 4000
    };
    struct frame *frame = begin();
    for (int32_t pid = 1; pid <= RING + TAIL; pid++) {
        int32_t owner = pid <= RING ? pid % RING + 1 : pid - 1;
        struct task_row *task =
            add(frame, pid, "worker",
                (struct wait_edge){TASK(owner), VIA_FILE_LOCK, "", 0, NS_PER_S, NS_PER_S});
        frames_set(frame, task, FIELD_ASLEEP_FOR_NS, 9 * NS_PER_S);
    }
    frame_seal(frame);
    struct wait_graph *graph = wait_graph_create(frame, NULL, 0);
    const wait_cycle_list *cycles = wait_graph_cycles(graph);
    assert_int_equal(cycles->count, 1);
    assert_int_equal(cycles->items[0].count, RING);
    for (uint32_t i = 0; i < RING + TAIL; i++) {
        struct row_waits waits;
        wait_graph_read_tasks(graph, &i, 1, &waits);
        assert_int_equal(waits.chain.count, CHAIN_LIMIT);
        row_waits_free(&waits);
    }
    wait_graph_destroy(graph);
    frame_release(frame);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_takes_only_sleeps_that_explain_the_wait),
        cmocka_unit_test(an_idle_pool_does_not_outrank_a_blocked_waiter),
        cmocka_unit_test(an_open_wait_for_a_lock_does_not_hide_who_ended_the_others),
        cmocka_unit_test(a_ring_of_any_length_is_one_cycle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
