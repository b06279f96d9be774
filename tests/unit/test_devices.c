/* Disks and interfaces, from scripted files of procfs and sysfs to sums, formulas and columns. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "collect/proc/device_rows.h"
#include "model/sum.h"
#include "table/formula.h"
#include "tests/support/frames.h"
#include "tests/support/tree.h"
#include "ui/state/column_news.h"

#define NONE (-1)

/* A line of /proc/diskstats with as many reads as writes. */
#define DISK(name, requests, sectors, ms, busy_ms)                                                 \
    "   8       0 " name " " #requests " 0 " #sectors " " #ms " " #requests " 0 " #sectors " " #ms \
    " 0 " #busy_ms " " #ms " 0 0 0 0\n"
/* A line of /proc/net/dev. */
#define LINK(name, bytes, packets)                                                                 \
    "  " name ":" #bytes " " #packets " 0 0 0 0 0 0 " #bytes " " #packets " 0 0 0 0 0 0\n"

struct machine {
    struct tree tree;
    struct device_rows rows;
    struct sum *sum;
    struct frame *frame; /* the latest second */
    uint64_t seq;
};

static int set_up(void **state)
{
    struct machine *machine = *state = calloc(1, sizeof *machine);
    tree_init(&machine->tree);
    machine->sum = sum_create(SUM_NO_PROFILE);
    return 0;
}

static int tear_down(void **state)
{
    struct machine *machine = *state;
    frame_release(machine->frame);
    sum_destroy(machine->sum);
    device_rows_free(&machine->rows);
    tree_free(&machine->tree);
    free(machine);
    return 0;
}

static struct frame *begin(uint64_t seq, field_set fields)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frame->fields = fields;
    return frame;
}

/* The first call is the baseline. */
static void tick(struct machine *machine, const char *path, const char *text)
{
    tree_write(&machine->tree, path, "%s", text);
    device_rows_read(&machine->rows, &machine->tree.os, FIELDS_DEFAULT);
    if (machine->seq++ == 0)
        return;
    frame_release(machine->frame);
    machine->frame = begin(machine->seq - 1, FIELDS_DEFAULT);
    device_rows_add(&machine->rows, machine->frame);
    frame_seal(machine->frame);
    sum_add(machine->sum, machine->frame);
}

static struct value evaluate(const struct frame *frame, const struct row *row, const char *text)
{
    struct formula *formula = formula_parse(text, NULL, 0, NULL);
    assert_non_null(formula);
    struct value value = formula_evaluate(formula, frame, row);
    formula_destroy(formula);
    return value;
}

static void expect_in_row(const struct frame *frame, const struct row *row, const char *text,
                          double number)
{
    struct value value = evaluate(frame, row, text);
    if ((value_is_known(value) ? value.number : NONE) != number)
        fail_msg("%s is %f (%s), not %f", text, value.number, quality_word(value.quality), number);
}

static void expect(const struct frame *frame, const char *text, double number)
{
    expect_in_row(frame, &frame->total, text, number);
}

static void a_write_through_a_stack_of_devices_counts_once(void **state)
{
    struct machine *machine = *state;
    tree_write(&machine->tree, "sys/block/bcache0/slaves/sda2", "%s", "");
    tree_write(&machine->tree, "sys/block/dm-0/slaves/md0", "%s", "");
    tree_write(&machine->tree, "sys/block/md0/slaves/sdaa1", "%s", "");
    tree_write(&machine->tree, "sys/block/md0/slaves/nvme0n1p1", "%s", "");
    tick(machine, "proc/diskstats", "");
    tick(machine, "proc/diskstats",
         DISK("loop1", 1, 8, 1, 900) DISK("loop10", 1, 8, 1, 1) DISK("loop2", 0, 0, 0, 0)
             DISK("sda", 1, 16, 1, 300) DISK("sda1", 1, 8, 1, 1) DISK("sda2", 1, 8, 1, 1)
                 DISK("sdaa", 1, 2, 1, 200) DISK("nvme0c1n1", 1, 4, 1, 1)
                     DISK("nvme0n1", 1, 4, 1, 1) DISK("nvme0n1p1", 1, 4, 1, 1)
                         DISK("md0", 1, 8, 1, 1) DISK("dm-0", 1, 8, 1, 1)
                             DISK("bcache0", 1, 8, 1, 1));
    const struct frame *frame = machine->frame;
    assert_int_equal(frame->keyed[ROWS_OF_DISKS].count, 5);
    assert_int_equal(frame->keyed[ROWS_OF_VOLUMES].count, 4);
    expect(frame, "disks.write_bytes", (16 + 2 + 4) * 512);
    expect(frame, "disks.busy_pct", 30);
    expect(frame, "disks.loop10.write_bytes", 4096);
    expect(frame, "volumes.dm-0.write_bytes", 4096);
    expect(frame, "disks.sda1.write_bytes", NONE);
    expect(frame, "disks.sda.volumes", 8192);
    expect(frame, "disks.sdaa.volumes", 2 * 8192);
    expect(frame, "disks.nvme0c1n1.volumes", 2 * 8192 + 4096);
    expect(frame, "disks.loop1.volumes", 0);
}

static void means_over_time_weigh_each_request(void **state)
{
    struct machine *machine = *state;
    tick(machine, "proc/diskstats", DISK("sda", 0, 0, 0, 0));
    tick(machine, "proc/diskstats", DISK("sda", 1, 8, 901, 1004));
    expect(machine->frame, "disks.sda.latency_ns", 901e6);
    expect(machine->frame, "disks.sda.busy_pct", 100);
    tick(machine, "proc/diskstats", DISK("sda", 100, 800, 1000, 1204));
    expect(machine->frame, "disks.sda.latency_ns", 1e6);
    tick(machine, "proc/diskstats", DISK("sda", 100, 800, 1000, 1204));
    expect(machine->frame, "disks.sda.latency_ns", NONE);
    tick(machine, "proc/diskstats", "");
    struct frame *sum = sum_take(machine->sum);
    expect(sum, "disks.sda.latency_ns", 10e6);
    expect(sum, "disks.sda.busy_pct", 30);
    expect(sum, "disks.sda.queue", 0.25);
    frame_release(sum);
}

static void a_wrap_is_exact_and_a_reset_is_marked(void **state)
{
    struct machine *machine = *state;
    tick(machine, "proc/diskstats", DISK("sda", 5000, 3000000000, 4294967290, 4294967200));
    tick(machine, "proc/diskstats", DISK("sda", 5001, 3000000008, 4, 4));
    const struct frame *frame = machine->frame;
    expect(frame, "disks.sda.read_wait_ns", 10e6);
    expect(frame, "disks.sda.busy_ns", 100e6);
    assert_int_equal(evaluate(frame, NULL, "disks.reads").quality, QUALITY_EXACT);
    tick(machine, "proc/diskstats", DISK("sda", 2, 16, 5, 5));
    expect(machine->frame, "disks.read_bytes", 8192);
    assert_int_equal(evaluate(machine->frame, NULL, "disks.reads").quality, QUALITY_ESTIMATED);
}

static void sums_count_hardware_or_else_a_containers_link(void **state)
{
    struct machine *machine = *state;
    tree_write(&machine->tree, "sys/class/net/eth0/device", "%s", "");
    tree_write(&machine->tree, "sys/class/net/eth0.7/lower_eth0", "%s", "");
    tree_write(&machine->tree, "sys/class/net/br0/bridge", "%s", "");
    tree_write(&machine->tree, "sys/class/net/wg0/type", "65534\n");
    tick(machine, "proc/net/dev", "Inter-|   Receive\n face |bytes    packets\n");
    tick(machine, "proc/net/dev",
         LINK("lo", 1, 1) LINK("eth0", 20, 1) LINK("eth0.7", 300, 1) LINK("br0", 4000, 1)
             LINK("wg0", 50000, 1) LINK("veth0", 600000, 1));
    expect(machine->frame, "interfaces.sent_bytes", 20);
    expect(machine->frame, "interfaces.eth0.7.received_bytes", 300);
    tick(machine, "proc/net/dev",
         LINK("lo", 2, 2) LINK("br0", 8000, 2) LINK("wg0", 100000, 2) LINK("veth0", 600007, 2));
    expect(machine->frame, "interfaces.sent_bytes", 7);
}

static void an_interface_is_known_by_its_index(void **state)
{
    struct machine *machine = *state;
    tree_write(&machine->tree, "sys/class/net/old/ifindex", "5\n");
    tree_write(&machine->tree, "sys/class/net/new/ifindex", "5\n");
    tick(machine, "proc/net/dev", LINK("old", 1000, 10));
    tick(machine, "proc/net/dev", LINK("new", 1100, 11) LINK("moved", 9000000000000, 99));
    expect(machine->frame, "interfaces.new.sent_bytes", 100);
    expect(machine->frame, "interfaces.moved.sent_bytes", NONE);
    tree_write(&machine->tree, "sys/class/net/new/ifindex", "6\n");
    tick(machine, "proc/net/dev", LINK("new", 5000, 50));
    expect(machine->frame, "interfaces.new.sent_bytes", 5000);
}

static void thousands_of_veths_are_bounded_and_lose_nothing(void **state)
{
    struct machine *machine = *state;
    tree_write(&machine->tree, "sys/class/net/veth1/device", "%s", "");
    struct strbuf text = {0};
    const int active[] = {0, 3, 3000};
    for (size_t second = 0; second < ARRAY_COUNT(active); second++) {
        strbuf_clear(&text);
        for (int i = 1; i <= 3000; i++)
            strbuf_printf(&text, "veth%d: 0 0 0 0 0 0 0 0 %d 0 0 0 0 0 0 0\n", i,
                          i <= active[second] ? i * (int)second : 0);
        tick(machine, "proc/net/dev", strbuf_text(&text));
        if (second == 1)
            assert_int_equal(machine->frame->keyed[ROWS_OF_INTERFACES].count, 3);
    }
    strbuf_free(&text);
    const struct frame *frame = machine->frame;
    assert_int_equal(frame->keyed[ROWS_OF_INTERFACES].count,
                     row_kind_table[ROWS_OF_INTERFACES].limit);
    uint64_t sent = 0;
    VEC_FOREACH (row, &frame->keyed[ROWS_OF_INTERFACES])
        sent += row_get(frame, &row->row, FIELD_INTERFACE_SENT_BYTES).value;
    assert_int_equal(sent, 3000 * 3001 - 6);
    expect(frame, "interfaces.veth3000.sent_bytes", 6000);
    expect(frame, "interfaces.sent_bytes", 1);
}

static void a_shared_name_means_the_tasks_field_and_else_the_machines(void **state)
{
    (void)state;
    for (int counted = 0; counted <= 1; counted++) {
        struct frame *frame = begin(1, counted ? FIELDS_ALL : FIELDS_DEFAULT);
        struct task_row *task = frames_task(frame, 10, "client", 1, NULL);
        frames_set(frame, task, FIELD_NET_RETRANSMITS, 2);
        frames_set(frame, task, FIELD_CGROUP_MEMORY_LIMIT_BYTES, 100);
        frame_set_machine(frame, FIELD_MACHINE_TCP_RETRANSMITS, (struct cell){9, QUALITY_EXACT});
        frame_set_machine(frame, FIELD_MEMORY_LIMIT_BYTES, (struct cell){500, QUALITY_EXACT});
        frame_seal(frame);
        const struct row *row = &frame->tasks.items[0].row;
        expect_in_row(frame, row, "tcp_retransmits", counted ? 2 : 9);
        expect_in_row(frame, row, "task.tcp_retransmits", counted ? 2 : NONE);
        expect_in_row(frame, row, "machine.tcp_retransmits", 9);
        expect_in_row(frame, row, "memory_limit_bytes", 100);
        expect(frame, "tcp_retransmits", counted ? 2 : 9);
        expect(frame, "memory_limit_bytes", 500);
        frame_release(frame);
    }
}

static void see_writes(struct column_news *news, uint64_t second, uint64_t bytes)
{
    struct frame *frame = begin(second, FIELDS_DEFAULT);
    struct task_row *task = frames_task(frame, 10, "writer", 1, NULL);
    frames_set(frame, task, FIELD_WRITE_BYTES, bytes);
    frames_set(frame, task, FIELD_READ_BYTES, bytes / 10000 * 100); /* 1% of a large write */
    frame_seal(frame);
    struct table table;
    table_build(&table, frame, &(struct view){0});
    column_news_update(news, &table);
    table_free(&table);
    frame_release(frame);
}

static void a_column_keeps_its_standing_through_a_pause(void **state)
{
    (void)state;
    struct column_news news = {0};
    see_writes(&news, 1, 4096);
    assert_true(fields_equal(news.any, FIELDS(FIELD_WRITE_BYTES)) && !fields_any(news.big));
    see_writes(&news, 2, 400000000);
    see_writes(&news, 20, 0);
    assert_true(fields_equal(news.big, FIELDS(FIELD_WRITE_BYTES)));
    see_writes(&news, 40, 0);
    assert_false(fields_any(news.big) || fields_any(news.any));
}

#define ON_A_MACHINE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_MACHINE(a_write_through_a_stack_of_devices_counts_once),
        ON_A_MACHINE(means_over_time_weigh_each_request),
        ON_A_MACHINE(a_wrap_is_exact_and_a_reset_is_marked),
        ON_A_MACHINE(sums_count_hardware_or_else_a_containers_link),
        ON_A_MACHINE(an_interface_is_known_by_its_index),
        ON_A_MACHINE(thousands_of_veths_are_bounded_and_lose_nothing),
        cmocka_unit_test(a_shared_name_means_the_tasks_field_and_else_the_machines),
        cmocka_unit_test(a_column_keeps_its_standing_through_a_pause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
