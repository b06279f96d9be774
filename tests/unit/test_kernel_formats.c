/* Rings, their records and the text of /proc, from bytes written by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdio.h>
#include <string.h>

#include "os/procfs_parse.h"
#include "os/record.h"
#include "os/ring.h"

#define TICK_NS (10 * NS_PER_MS)

struct small_ring {
    struct perf_event_mmap_page control;
    uint64_t words[16];
    struct ring ring;
};

static void begin_ring(struct small_ring *small, uint64_t position)
{
    *small = (struct small_ring){.control = {.data_head = position, .data_tail = position}};
    small->ring = (struct ring){.control = &small->control,
                                .data = (const unsigned char *)small->words,
                                .size = sizeof small->words,
                                .head = position,
                                .tail = position,
                                .released = position};
}

static void write_word(struct small_ring *small, uint64_t word)
{
    small->words[small->control.data_head / sizeof word % ARRAY_COUNT(small->words)] = word;
    small->control.data_head += sizeof word;
}

static uint64_t header_word(uint32_t type, uint16_t misc, size_t size)
{
    uint64_t word;
    memcpy(&word, &(struct perf_event_header){type, misc, (uint16_t)size}, sizeof word);
    return word;
}

static uint64_t id_word(int32_t first, int32_t second)
{
    uint64_t word;
    memcpy(&word, (int32_t[]){first, second}, sizeof word);
    return word;
}

static void a_record_is_whole_wherever_it_straddles_the_end(void **state)
{
    (void)state;
    struct small_ring small;
    begin_ring(&small, UINT64_MAX - 255); /* so that the positions wrap too */
    for (uint64_t round = 0; round < 32; round++) {
        uint64_t words[] = {header_word(PERF_RECORD_SAMPLE, 0, 40), round, 2, 3, ~round};
        for (size_t i = 0; i < ARRAY_COUNT(words); i++)
            write_word(&small, words[i]);
        bool damaged = false;
        assert_int_equal(ring_refresh(&small.ring), sizeof words);
        const struct perf_event_header *header = ring_peek(&small.ring, &damaged);
        assert_memory_equal(header, words, sizeof words);
        ring_consume(&small.ring, header);
        assert_null(ring_peek(&small.ring, &damaged));
        assert_false(damaged);
        ring_release(&small.ring);
        assert_int_equal(small.control.data_tail, small.control.data_head);
    }
    free(small.ring.unwrapped);
}

static void a_senseless_size_empties_the_ring(void **state)
{
    static const size_t sizes[] = {0, 4, 12, 24, 4096};
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
        struct small_ring small;
        bool damaged = false;
        begin_ring(&small, 0);
        write_word(&small, header_word(PERF_RECORD_SAMPLE, 0, sizes[i]));
        write_word(&small, 0);
        ring_refresh(&small.ring);
        assert_null(ring_peek(&small.ring, &damaged));
        assert_true(damaged);
        assert_int_equal(ring_refresh(&small.ring), 0);
    }
}

/* The first word is filled in. */
static bool parse(uint64_t *words, size_t size, uint32_t type, uint16_t misc, struct record *record)
{
    words[0] = header_word(type, misc, size);
    return record_parse((const void *)words, record);
}

static void a_loss_is_its_count_and_not_its_id(void **state)
{
    (void)state;
    struct record record;
    uint64_t words[] = {0, 999999, 7, id_word(5, 6), 1234, 88};
    assert_true(parse(words, sizeof words, PERF_RECORD_LOST, 0, &record));
    assert_int_equal(record.kind, RECORD_LOST);
    assert_int_equal(record.lost, 7);
    assert_int_equal(record.time_ns, 1234);
    assert_false(parse(words, sizeof words - sizeof *words, PERF_RECORD_LOST, 0, &record));
}

static void a_fork_is_about_the_child(void **state)
{
    (void)state;
    struct record record;
    uint64_t words[] = {0, id_word(20, 10), id_word(21, 11), 1, id_word(10, 11), 1234, 88};
    assert_true(parse(words, sizeof words, PERF_RECORD_FORK, 0, &record));
    assert_int_equal(record.kind, RECORD_FORK);
    assert_int_equal(record.pid, 20);
    assert_int_equal(record.tid, 21);
    assert_int_equal(record.creator.pid, 10);
    assert_int_equal(record.creator.tid, 11);
    assert_int_equal(record.writer_id, 88);
}

static void a_name_must_end_before_the_trailer(void **state)
{
    (void)state;
    struct record record;
    uint64_t words[] = {0, id_word(20, 21), 0, id_word(20, 22), 1234, 88};
    memcpy(&words[2], "worker7", sizeof *words);
    assert_true(parse(words, sizeof words, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &record));
    assert_string_equal(record.name.text, "worker7");
    assert_true(record.name.exec);
    assert_int_equal(record.tid, 21);
    memset(&words[2], 'x', sizeof *words);
    assert_false(parse(words, sizeof words, PERF_RECORD_COMM, 0, &record));
}

static void a_samples_fields_are_in_the_kernels_order_and_none_may_be_cut(void **state)
{
    (void)state;
    const struct perf_event_attr writer = {
        .sample_type = PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
        .sample_regs_user = 0x11};
    // clang-format off
    uint64_t words[] = {
        0, 0x401000, id_word(20, RECORD_TASK_GONE), 1234, 88,
        50,                              /* period */
        1, 700, 88,                      /* values */
        2, PERF_CONTEXT_USER, 0x401000,  /* chain */
        PERF_SAMPLE_REGS_ABI_64, 41, 42, /* registers */
        16, 0, 0, 8,                     /* stack: its room, its bytes, how many are real */
        77,                              /* cgroup */
    };
    // clang-format on
    struct record record;
    struct sample sample;
    assert_true(parse(words, sizeof words, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, &record));
    assert_true(record_parse_sample(&record, &writer, &sample));
    assert_int_equal(record.tid, RECORD_TASK_GONE);
    assert_int_equal(sample.period, 50);
    assert_int_equal(sample.values[0].count, 700);
    assert_int_equal(sample.chain[sample.chain_length - 1], record.sample.ip);
    assert_int_equal(sample.registers[1], 42);
    assert_int_equal(sample.stack_size, 8);
    assert_int_equal(sample.cgroup_id, 77);
    for (size_t size = 0; size < sizeof words; size += sizeof *words)
        assert_false(parse(words, size, PERF_RECORD_SAMPLE, 0, &record) &&
                     record_parse_sample(&record, &writer, &sample));
}

static void no_name_shifts_the_fields_of_stat(void **state)
{
    static const char *const names[] = {"plain", "a) R 1 (b", "", "a\nb", ")", "(( 9 9"};
    (void)state;
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        char text[256];
        struct proc_stat stat;
        snprintf(text, sizeof text,
                 "42 (%s) S 7 42 42 0 -1 4194304 100 200 3 4 50 60 70 80 -2 -20 5 0 9000 1 1 "
                 "18446744073709551615 1 1 0 0 0 0 0 0 0 0 0 0 17 3 0 0\n",
                 names[i]);
        assert_true(procfs_parse_stat(text, TICK_NS, &stat));
        assert_string_equal(stat.name, names[i]);
        assert_false(stat.state == 'R' || stat.ending);
        assert_int_equal(stat.ppid, 7);
        assert_int_equal(stat.own.minor_faults, 100);
        assert_int_equal(stat.own.major_faults, 3);
        assert_int_equal(stat.own.system_ns, 60 * TICK_NS);
        assert_int_equal(stat.reaped.minor_faults, 200);
        assert_int_equal(stat.reaped.user_ns, 70 * TICK_NS);
        assert_int_equal(stat.thread_count, 5);
        assert_int_equal(stat.start_ticks, 9000);
        assert_int_equal(stat.last_cpu, 3);
        *strstr(text, " 17 3") = '\0';
        assert_false(procfs_parse_stat(text, TICK_NS, &stat));
    }
}

static void a_task_reaped_during_the_read_has_no_stat(void **state)
{
    (void)state;
    struct proc_stat stat;
    assert_false(procfs_parse_stat("42 (gone) X 0 -1 -1 0 -1 4194380 100 0 0 0 0 0 0 0 20 0 0 0 "
                                   "9000 0 0 0 0 0 0 0 0 0 0 0 0 1 0 0 17 3 0 0\n",
                                   TICK_NS, &stat));
}

static void no_name_poses_as_a_field_of_status_or_sched(void **state)
{
    (void)state;
    struct proc_status status;
    assert_true(procfs_parse_status("Name:\tx\\nUid:\t0\t0\nTgid:\t42\nUid:\t1000\t33\t0\t0\n"
                                    "voluntary_ctxt_switches:\t5\nnonvoluntary_ctxt_switches:\t2\n",
                                    &status));
    assert_int_equal(status.pid, 42);
    assert_int_equal(status.uid, 33);
    assert_int_equal(status.switches, 7);

    struct proc_sched sched;
    assert_true(procfs_parse_sched("\nnr_switches 9 (42, #threads: 1)\n-------------------------\n"
                                   "se.nr_migrations   :   49\nnr_switches   :   100\n"
                                   "nr_voluntary_switches : 60\n",
                                   &sched));
    assert_int_equal(sched.migrations, 49);
    assert_int_equal(sched.switches, 100);
    assert_int_equal(sched.sleeps, 60);
}

static void the_machines_cpus_keep_their_numbers(void **state)
{
    (void)state;
    struct proc_machine machine = {0};
    assert_true(procfs_parse_machine("cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 0 0 0 0 0 0 0 0 0 0\n"
                                     "cpu300 1 2 4 8 16 32 64 128 0 0\nctxt 55\nprocesses 66\n",
                                     TICK_NS, &machine));
    assert_int_equal(machine.cpus.count, 2);
    const struct proc_cpu_times *times = &machine.cpus.items[1];
    assert_int_equal(times->cpu, 300);
    assert_int_equal(times->user_ns, 3 * TICK_NS);
    assert_int_equal(times->system_ns, 100 * TICK_NS);
    assert_int_equal(times->idle_ns, 24 * TICK_NS);
    assert_int_equal(times->stolen_ns, 128 * TICK_NS);
    assert_int_equal(machine.switches, 55);
    assert_int_equal(machine.forks, 66);
    vec_free(&machine.cpus);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_whole_wherever_it_straddles_the_end),
        cmocka_unit_test(a_senseless_size_empties_the_ring),
        cmocka_unit_test(a_loss_is_its_count_and_not_its_id),
        cmocka_unit_test(a_fork_is_about_the_child),
        cmocka_unit_test(a_name_must_end_before_the_trailer),
        cmocka_unit_test(a_samples_fields_are_in_the_kernels_order_and_none_may_be_cut),
        cmocka_unit_test(no_name_shifts_the_fields_of_stat),
        cmocka_unit_test(a_task_reaped_during_the_read_has_no_stat),
        cmocka_unit_test(no_name_poses_as_a_field_of_status_or_sched),
        cmocka_unit_test(the_machines_cpus_keep_their_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
