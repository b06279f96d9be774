/* Fields: how each kind combines over tasks and over time, and what formulas make of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "model/breakdown_merge.h"
#include "model/sum.h"
#include "table/expectation.h"
#include "table/table.h"
#include "tests/support/frames.h"

#define MS NS_PER_MS
#define MIB (UINT64_C(1) << 20)

static struct frame *begin(uint64_t seq, field_set fields)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frame->fields = fields;
    frame->lists_every_process = true;
    return frame;
}

static void add(struct sum *sum, struct frame *frame)
{
    frame_seal(frame);
    sum_add(sum, frame);
    frame_release(frame);
}

static struct frame *finish(struct sum *sum)
{
    struct frame *frame = sum_take(sum);
    sum_destroy(sum);
    assert_true(frames_rows_add_up(frame));
    return frame;
}

/* "NAME=CELL ..." for one column, in the table's order. */
static void assert_column(const struct frame *frame, struct view view, const char *name,
                          const char *expected)
{
    struct table table;
    table_build(&table, frame, &view);
    int column = columns_find(&table.columns, name, NULL);
    assert_true(column >= 0);
    struct strbuf cells = {0};
    VEC_FOREACH (row, &table.rows) {
        strbuf_printf(&cells, "%s%s=", cells.length ? " " : "", row->name);
        columns_format(&table.columns, (size_t)column, row, true, &cells);
    }
    assert_string_equal(strbuf_text(&cells), expected);
    strbuf_free(&cells);
    table_free(&table);
}

static void assert_judged(const struct frame *frame, const char *condition, const char *expected)
{
    struct error error = {0};
    struct expectation *expectation = expectation_parse(condition, NULL, 0, &error);
    struct strbuf report = {0};
    if (expectation)
        expectation_judge(expectation, frame, &report);
    const char *said = expectation ? strbuf_text(&report) : error.message;
    if (!strstr(said, expected))
        fail_msg("'%s' gave: %s", condition, said);
    strbuf_free(&report);
    expectation_destroy(expectation);
}

static const struct view by_process = {0}, by_thread = {.group_by = GROUP_BY_THREAD},
                         by_name = {.group_by = GROUP_BY_NAME},
                         by_user = {.group_by = GROUP_BY_USER};

static void every_declaration_is_whole(void **state)
{
    (void)state;
    FIELD_FOREACH (id, FIELDS_ALL) {
        const struct field *field = &field_table[id];
        assert_true(field->name && field->help);
        assert_int_equal(field_find(field->name, field->owner == OWNER_MACHINE), id);
        FIELD_FOREACH (other, FIELDS_ALL) {
            assert_true(other == id || field_table[other].csv != field->csv);
            assert_true(!field->csv_quality || field_table[other].csv != field->csv_quality);
        }
        assert_int_equal(field->group == FIELD_GROUP_WAIT_STATES, field->letter != 0);
        assert_int_equal(field->kind == FIELD_BREAKDOWN,
                         key_member_count(&field->key) && field->parts[0]);
        assert_true(!field->title || field->owner != OWNER_MACHINE);
        assert_true(!field->family_help || field->label);
    }
    struct frame *frame = begin(1, FIELDS_ALL);
    struct columns columns;
    columns_build(&columns, frame, &by_process);
    VEC_FOREACH (column, &columns.list) {
        assert_int_equal(columns_find(&columns, column->name, NULL), column - columns.list.items);
        struct reading reading;
        if (column->kind == COLUMN_FIELD && column->field != FIELD_STATE) {
            const char *name = fields_have(FIELDS_CPU_TIME, column->field)
                                   ? field_table[column->field].name
                                   : column->name;
            assert_true(reading_find(name, &reading) && reading.field == column->field);
        }
    }
    columns_free(&columns);
    frame_release(frame);
}

static void memory_counts_once_for_each_process(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (uint64_t seq = 1; seq <= 3; seq++) {
        struct frame *frame = begin(seq, FIELDS_DEFAULT);
        struct task_row *task = frames_task(frame, 10, "db", 300 * MS, NULL);
        frames_set(frame, task, FIELD_STATE, 'S');
        frames_set(frame, task, FIELD_RUNQ_NS, 100 * MS);
        task = frames_task(frame, 20, "db", 100 * MS, NULL);
        frames_set(frame, task, FIELD_RSS_BYTES, (9 - seq) * MIB);
        frames_set(frame, task, FIELD_RSS_CHANGE_BYTES, -MIB);
        frames_set(frame, task, FIELD_RUNQ_NS, 0);
        /* Another thread tells of the process each time. */
        task = frames_thread(frame, 10, 10 + (int32_t)seq, 200 * MS);
        frames_set(frame, task, FIELD_STATE, 'D');
        frames_set(frame, task, FIELD_RUNQ_NS, 50 * MS);
        frames_set(frame, task, FIELD_RSS_BYTES, seq * 10 * MIB);
        frames_set(frame, task, FIELD_RSS_CHANGE_BYTES, 10 * MIB);
        add(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_column(total, by_process, "rss", "db=30.0M db=6.00M");
    assert_column(total, by_name, "rss_bytes", "db=~36.0M");
    assert_column(total, by_thread, "rss", "db=30.0M db=6.00M db=30.0M db=30.0M db=30.0M");
    assert_column(total, by_process, "growth", "db=+10.0M db=-1.00M");
    assert_column(total, (struct view){.totals = true}, "growth", "db=+30.0M db=-3.00M");
    assert_column(total, by_process, "runq%", "db=15.0 db=0.0");
    assert_column(total, by_process, "state", "db=D db=-");
    assert_column(total, (struct view){.sort = "rss", .reverse = true}, "pid", "db=20 db=10");
    assert_judged(
        total, "rss_bytes == 36 * 1048576",
        "CANNOT JUDGE: expected rss_bytes == 36 * 1048576; measured rss_bytes = ~37748736,");
    assert_judged(total, "rss_change_bytes/s == 9 * 1048576",
                  "CANNOT JUDGE: expected rss_change_bytes/s == 9 * 1048576; measured "
                  "rss_change_bytes/s = ~9437184,");
    assert_judged(total, "runq% < 5", "FAILED: expected runq% < 5; measured runq% = 15");
    assert_judged(total, "runq_pct == runq_ns / elapsed_ns * 100", "ok");
    assert_judged(total, "waits.lock% < 10",
                  "CANNOT JUDGE: expected waits.lock% < 10; waits.lock% has no value: waits were "
                  "not measured");
    frame_release(total);
}

static void a_row_has_the_quota_of_its_most_throttled_task(void **state)
{
    (void)state;
    struct frame *frame = begin(1, FIELDS_DEFAULT);
    frames_task(frame, 9, "free", 4, NULL);
    for (int32_t i = 1; i <= 3; i++) {
        struct task_row *task = frames_task(frame, 10 + i, "app", 1, NULL);
        frames_set(frame, task, FIELD_QUOTA_PERIODS, 10);
        frames_set(frame, task, FIELD_THROTTLED_PERIODS, i == 2 ? 8 : 1);
    }
    frame_seal(frame);
    assert_column(frame, by_name, "throttled", "free=- app=80.0");
    assert_column(frame, by_user, "throttled_pct", "root=80.0");
    frame_release(frame);
}

static void percentiles_are_within_a_quarter(void **state)
{
    (void)state;
    for (unsigned bucket = 1; bucket < HISTOGRAM_BUCKETS; bucket++) {
        assert_int_equal(histogram_bucket(histogram_bucket_start_ns(bucket)), bucket);
        assert_int_equal(histogram_bucket(histogram_bucket_start_ns(bucket) - 1), bucket - 1);
    }
    for (uint64_t step = 10; step < 100 * MS; step = step * 7 / 4) {
        struct sum *sum = sum_create(SUM_NO_PROFILE);
        for (uint64_t seq = 1; seq <= 2; seq++) { /* waits of 1 to 100 steps, half in each */
            struct frame *frame = begin(seq, FIELDS_WAITS);
            struct task_row *task = frames_task(frame, 10, "app", 1, NULL);
            uint32_t buckets[HISTOGRAM_BUCKETS] = {0};
            for (uint64_t i = seq * 50 - 49; i <= seq * 50; i++)
                buckets[histogram_bucket(i * step)]++;
            frames_set(frame, task, FIELD_RUNQ_LATENCY, 0);
            frames_set(frame, task, FIELD_RUNQ_LATENCY_MAX_NS, seq * 50 * step);
            row_add_buckets(frame, &task->row, FIELD_RUNQ_LATENCY, buckets);
            add(sum, frame);
        }
        struct frame *total = finish(sum);
        for (const unsigned *percent = reading_percentiles; *percent; percent++) {
            struct reading reading = {
                .field = FIELD_RUNQ_LATENCY, .form = READING_PERCENTILE, .detail = *percent};
            double ratio =
                reading_value(reading, total, &total->total).number / (double)(*percent * step);
            assert_true(ratio > 0.75 && ratio < 1.25);
        }
        assert_judged(total, "runq_latency.count == 100", "ok");
        assert_judged(total, "runq_latency.p99_ns <= runq_latency.max_ns", "ok");
        assert_int_equal(row_get(total, &total->total, FIELD_RUNQ_LATENCY_MAX_NS).value,
                         100 * step);
        frame_release(total);
    }
}

static void a_breakdown_is_bounded_and_still_adds_up(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (uint64_t seq = 1; seq <= 2 * (uint64_t)BREAKDOWN_LIMIT; seq++) {
        struct frame *frame = begin(seq, FIELDS_SYSCALLS);
        struct task_row *task = frames_task(frame, 10, "app", 1, NULL);
        frames_set(frame, task, FIELD_SYSCALLS, 0);
        row_add_entry(frame, &task->row, FIELD_SYSCALLS, KEY_TEXT("close"), COUNTS(2, 1, 5));
        row_add_entry(frame, &task->row, FIELD_SYSCALLS, KEY_TEXT(units_grouped_count(seq).text),
                      COUNTS(1, 0, 5));
        add(sum, frame);
    }
    struct frame *total = finish(sum);
    const struct breakdown *calls = row_breakdown(&total->tasks.items[0].row, FIELD_SYSCALLS);
    assert_int_equal(breakdown_count(calls), BREAKDOWN_LIMIT);
    assert_int_equal(
        breakdown_find(calls, &field_table[FIELD_SYSCALLS].key, KEY_TEXT("close"))->values[0],
        4 * BREAKDOWN_LIMIT);
    assert_judged(total, "syscalls/s == 3", "ok");
    assert_judged(total, "syscalls.errors/s == 1", "ok");
    frame_release(total);
}

static void a_large_key_that_comes_late_displaces_small_ones(void **state)
{
    (void)state;
    const struct key_layout layout = {.members = {{.name = "name", .type = KEY_TYPE_TEXT}},
                                      .keeps_largest = true};
    struct arena arena = {0};
    struct breakdown *files = NULL;
    for (uint64_t i = 0; i < 10000; i++) {
        struct units_text name = units_grouped_count(i);
        struct breakdown_entry entry = {KEY_TEXT(name.text), {1, 0, 0, i == 5000 ? 9000 : 1}};
        files = breakdown_add(files, &arena, &layout, &entry);
        assert_in_range(breakdown_count(files), 1, BREAKDOWN_LIMIT);
    }
    assert_int_equal(breakdown_find(files, &layout, KEY_TEXT("5,000"))->values[3], 9000);
    assert_int_equal(breakdown_total(files, 0), 10000);
    assert_int_equal(breakdown_total(files, 3), 9999 + 9000);
    arena_free(&arena);
}

static void merging_equals_adding_each_entry(void **state)
{
    (void)state;
    static const uint32_t sizes[] = {0, 1, 7, 200, 511, 512, 900, 3};
    for (uint32_t round = 0; round < 2 * ARRAY_COUNT(sizes); round++) {
        const struct key_layout layout = {.members = {{.name = "cpu", .type = KEY_TYPE_NUMBER},
                                                      {.name = "task", .type = KEY_TYPE_TASK}},
                                          .keeps_largest = round >= ARRAY_COUNT(sizes)};
        struct arena arena = {0};
        struct breakdown *merged = NULL, *added = NULL;
        for (uint32_t step = 0; step < ARRAY_COUNT(sizes); step++) {
            struct breakdown *term = NULL;
            for (uint32_t i = 0; i < sizes[(round + step) % ARRAY_COUNT(sizes)]; i++) {
                struct task_key task = {1 + i * (1 + step % 3), .name = step % 2 ? "renamed" : ""};
                struct breakdown_entry entry = {KEY_OF({.number = (int32_t)i % 2}, {.task = &task}),
                                                {i + 1, step}};
                term = breakdown_add(term, &arena, &layout, &entry);
            }
            merged = breakdown_merge(merged, &arena, &layout, term);
            for (size_t i = 0; i < breakdown_count(term); i++)
                added = breakdown_add(added, &arena, &layout, &term->entries[i]);
            assert_int_equal(breakdown_count(merged), breakdown_count(added));
            for (size_t i = 0; i < breakdown_count(added); i++) {
                const struct breakdown_entry *a = &merged->entries[i], *b = &added->entries[i];
                assert_int_equal(key_compare(&layout, a->key, b->key), 0);
                assert_string_equal(a->key.members[1].task->name, b->key.members[1].task->name);
                assert_memory_equal(a->values, b->values, sizeof a->values);
            }
        }
        arena_free(&arena);
    }
}

static void a_field_that_was_on_for_a_while_has_its_rate_over_that_while(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (uint64_t seq = 1; seq <= 10; seq++) {
        struct frame *frame = begin(seq, seq == 4 || seq == 5 ? FIELDS_WAITS : FIELDS_NONE);
        frames_set(frame, frames_task(frame, 10, "app", MS, NULL), FIELD_WAIT_LOCK, 300 * MS);
        add(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_column(total, by_process, "waits.lock", "app=~30.0");
    assert_judged(total, "waits.lock% < 10", "measured waits.lock% = ~30, estimated");
    assert_judged(total, "waits.lock / s == 300M", "waits.lock / s = ~300000000,");
    assert_judged(total, "waits.lock / s < 900M", "CANNOT JUDGE");
    assert_judged(total, "waits.lock < 9G", "has no value: it was measured for under half");
    frame_release(total);
}

static void a_task_that_only_waited_has_a_row(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    sum_keep_idle(sum);
    struct frame *frame = begin(1, fields_union(FIELDS_DEFAULT, FIELDS_WAITS));
    frames_set(frame, frames_task(frame, 10, "starved", 0, NULL), FIELD_RUNQ_NS, NS_PER_S);
    frames_set(frame, frames_task(frame, 11, "syncing", 0, NULL), FIELD_WAIT_DISK, NS_PER_S);
    frames_set(frame, frames_task(frame, 12, "idle", 0, NULL), FIELD_RSS_BYTES, MIB);
    add(sum, frame);
    struct frame *total = finish(sum);
    assert_column(total, by_process, "pid", "starved=10 syncing=11");
    assert_column(total, (struct view){.show_idle = true}, "rss", "idle=1.00M starved=- syncing=-");
    frame_release(total);
}

static void a_sum_that_is_mostly_gaps_has_no_value(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (uint64_t seq = 1; seq <= 10; seq++) {
        struct frame *frame = begin(seq, FIELDS_IO);
        for (int32_t pid = 10; pid <= 11; pid++) {
            bool known = pid == 10 ? seq > 1 : seq == 5;
            struct task_row *task = frames_task(frame, pid, pid == 10 ? "mostly" : "rarely",
                                                (uint64_t)pid * MS, COUNTS(known ? 100 : 0));
            if (known)
                frames_set(frame, task, FIELD_WRITE_BYTES, 1024);
            else
                task->row.counts[0].quality = QUALITY_NOT_COUNTED;
        }
        add(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_column(total, by_process, "page-faults", "rarely=- mostly=~90");
    assert_column(total, by_process, "write_bytes", "rarely=- mostly=~922");
    assert_column(total, by_user, "page-faults", "root=-");
    assert_judged(total, "write_bytes < 1M", "CANNOT JUDGE");
    struct table table;
    table_build(&table, total, &by_user);
    assert_int_equal(table.unattributed.row.counts[0].value, total->total.counts[0].value);
    table_free(&table);
    frame_release(total);
}

static void rows_that_count_where_the_total_does_not_keep_their_rates(void **state)
{
    (void)state;
    for (uint64_t blind = 2; blind <= 8; blind += 6) {
        struct sum *sum = sum_create(SUM_NO_PROFILE);
        for (uint64_t seq = 1; seq <= 10; seq++) {
            struct frame *frame = begin(seq, FIELDS_NONE);
            frames_task(frame, 10, "app", MS, COUNTS(100));
            if (seq <= blind) {
                frame->total.counts[0] = frame->unattributed.counts[0] =
                    (struct cell){0, QUALITY_NOT_COUNTED};
                frame->events[0].measured_ns = 0;
            }
            add(sum, frame);
        }
        struct frame *total = sum_take(sum);
        sum_destroy(sum);
        assert_column(total, by_process, "page-faults", "app=100");
        assert_judged(total, "page-faults == 1000", blind == 2 ? "= ~1000" : "CANNOT JUDGE");
        frame_release(total);
    }
}

static void work_keeps_the_label_that_it_was_done_under(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (uint64_t seq = 1; seq <= 5; seq++) {
        struct frame *frame = begin(seq, FIELDS_DEFAULT);
        bool dropped = seq == 2 || seq == 3 || seq == 5;
        struct task_row *task =
            frames_task(frame, 10, seq < 5 ? "setup" : "serve", seq * MS, COUNTS(100));
        task->info.uid = dropped;
        task->info.user = dropped ? "www" : "root";
        frames_set(frame, task, FIELD_RSS_BYTES, seq * MIB);
        frame_describe_process(frame, task, NULL, seq < 5 ? "setup -q" : "serve -p 80");
        add(sum, frame);
    }
    struct frame *total = finish(sum);
    assert_int_equal(total->tasks.count, 3);
    assert_column(total, by_user, "page-faults", "www=60 root=40");
    assert_column(total, by_name, "page-faults", "setup=80 serve=20");
    assert_column(total, by_name, "rss", "setup=- serve=5.00M");
    assert_column(total, by_process, "page-faults", "serve=100");
    assert_column(total, by_thread, "user", "serve=www");
    assert_column(total, by_process, "rss", "serve=5.00M");
    assert_column(total, by_process, "command", "serve=serve -p 80");
    frame_release(total);
}

static void long_names_and_commands_tell_processes_apart(void **state)
{
    (void)state;
    static const char *const names[] = {"billing00001234-reader", "billing00001234-writer"};
    struct frame *frame = begin(1, FIELDS_DEFAULT);
    for (int32_t i = 0; i < 6; i++) {
        struct task_row *task = frames_task(frame, 10 + i, names[i % 2], 9 - (uint64_t)i, NULL);
        frame_describe_process(frame, task, names[i % 2], i == 0 ? "run --shard 7" : "run");
        task->info.process_exited = i >= 2;
        task->info.born_ns = task->info.ended_ns = i >= 2 ? frame->start_ns + 1 : 0;
    }
    struct task_row *own = frames_task(frame, 99, "ratetop", 1, NULL);
    own->info.ours = true;
    frame_describe_process(frame, own, NULL, "ratetop -f --filter shard");
    frame_seal(frame);
    assert_column(frame, by_name, "pid",
                  "billing00001234-reader=x3 billing00001234-writer=x3 ratetop=x1");
    assert_column(frame, (struct view){.filter = names[1], .group_by = GROUP_BY_THREAD}, "pid",
                  "billing00001234-writer=x2 billing00001234-writer=11");
    assert_column(frame, (struct view){.filter = "shard"}, "pid", "");
    assert_column(frame, (struct view){.filter = "shard", .filter_commands = true}, "pid",
                  "billing00001234-reader=10");
    assert_column(
        frame, (struct view){.filter = "shard", .filter_commands = true, .group_by = GROUP_BY_NAME},
        "pid", "billing00001234-reader=x1");
    frame_release(frame);
}

static void a_tree_has_idle_ancestors_and_sums_its_collapsed_branches(void **state)
{
    (void)state;
    static const struct {
        int32_t pid, ppid;
        const char *name;
        uint64_t cpu_ms;
    } tasks[] = {{5, 3, "cc", 300}, {3, 2, "make", 10}, {2, 1, "sh", 0}, {4, 3, "ld", 500},
                 {6, 3, "idle", 0}, {7, 2, "vi", 20},   {8, 9, "a", 2},  {9, 8, "b", 1}};
    struct frame *frame = begin(1, FIELDS_DEFAULT);
    for (size_t i = 0; i < ARRAY_COUNT(tasks); i++) {
        struct task_row *task =
            frames_task(frame, tasks[i].pid, tasks[i].name, tasks[i].cpu_ms * MS, NULL);
        task->info.ppid = tasks[i].ppid;
        frames_set(frame, task, FIELD_RSS_BYTES, MIB);
    }
    frame_seal(frame);
    struct view view = {.tree = true};
    assert_column(frame, view, "name", "sh=sh make=|-make ld=| |-ld cc=| `-cc vi=`-vi b=b a=`-a");
    view.sort = "name";
    assert_column(frame, view, "name", "b=b a=`-a sh=sh make=|-make cc=| |-cc ld=| `-ld vi=`-vi");
    struct map collapsed = {0};
    map_insert(&collapsed, table_row_key(&frame->tasks.items[1].info, GROUP_BY_PROCESS), NULL);
    view = (struct view){.tree = true, .collapsed = &collapsed};
    assert_column(frame, view, "cpu", "sh=0.0 make=81.0 vi=2.0 b=0.1 a=0.2");
    assert_column(frame, view, "rss", "sh=1.00M make=~4.00M vi=1.00M b=1.00M a=1.00M");
    assert_column(frame, (struct view){.tree = true, .filter = "cc"}, "pid", "sh=2 make=3 cc=5");
    map_free(&collapsed);
    frame_release(frame);
}

/* Below zero if `a` belongs before `b`, by the sort column alone. */
static int compare_rows(const struct table *table, const struct table_row *a,
                        const struct table_row *b)
{
    const struct column *column = &table->columns.list.items[table->sort_column];
    int direction = table->descending ? -1 : 1;
    if (column->kind == COLUMN_NAME)
        return table->descending ? strcasecmp(b->name, a->name) : strcasecmp(a->name, b->name);
    struct value x = column->get(column, table->frame, &a->row),
                 y = column->get(column, table->frame, &b->row);
    if (value_is_known(x) != value_is_known(y))
        return value_is_known(x) ? -1 : 1;
    return direction * ORDER(x.number, y.number);
}

static void sorting_again_orders_like_comparing(void **state)
{
    (void)state;
    static const char *const sorts[] = {"name", "growth", "page-faults", "cpu"};
    uint64_t random = 1;
    struct frame *frame = begin(1, FIELDS_DEFAULT);
    for (int32_t pid = 1; pid <= 600; pid++) {
        char name[40];
        snprintf(name, sizeof name, "%s-with-a-long-tail-%u", pid % 2 ? "Pool" : "pool",
                 (unsigned)frames_random_below(&random, 90));
        struct task_row *task = frames_task(frame, pid, name, 1 + frames_random_below(&random, 4),
                                            COUNTS(frames_random_below(&random, 3) * 70001));
        frame_describe_process(frame, task, name + frames_random_below(&random, 2) * 17, NULL);
        if (pid % 5)
            frames_set(frame, task, FIELD_RSS_CHANGE_BYTES,
                       frames_random_below(&random, 2000) - 1000);
    }
    frame_seal(frame);
    struct table table;
    table_build(&table, frame, &by_process);
    for (size_t i = 0; i < 2 * ARRAY_COUNT(sorts); i++) {
        table_sort(&table, &(struct view){.sort = sorts[i / 2], .reverse = i % 2});
        uint64_t pids = (uint64_t)table.rows.items[0].pid;
        for (const struct table_row *row = table.rows.items + 1; row < table.rows.items + 600;
             row++) {
            int order = compare_rows(&table, row - 1, row);
            assert_true(order < 0 ||
                        (order == 0 && row[-1].row.cpu_ns.value >= row->row.cpu_ns.value));
            pids += (uint64_t)row->pid;
        }
        assert_int_equal(pids, 600 * 601 / 2);
    }
    table_free(&table);
    frame_release(frame);
}

static void a_limit_per_second_is_a_rate(void **state)
{
    (void)state;
    struct frame *frame = begin(1, FIELDS_NONE);
    frame->elapsed_ns = 4 * NS_PER_S;
    frame->events[0].measured_ns = frame->elapsed_ns;
    frames_task(frame, 10, "app", 2 * NS_PER_S, COUNTS(4000));
    assert_judged(frame, "page-faults/s < 1500/s",
                  "ok: expected page-faults/s < 1500/s; measured page-faults/s = 1000");
    assert_judged(frame, "1.5k / s > page-faults",
                  "ok: expected 1.5k / s > page-faults/s; measured page-faults/s = 1000");
    assert_judged(frame, "page-faults/s < 900/s", "FAILED");
    assert_judged(
        frame, "page-faults < 1500/cpu-s",
        "FAILED: expected page-faults/cpu-s < 1500/cpu-s; measured page-faults/cpu-s = 2000");
    assert_judged(frame, "page-faults/cpu-s < 1500/s", "is a rate and");
    assert_judged(frame, "cpu% < 60/s", "is a rate and");
    assert_judged(frame, "runq% < 60/s", "is a rate and");
    assert_judged(frame, "rss_bytes < 60/s", "is a rate and");
    assert_judged(frame, "1/s < 2/s", "nothing that is measured");
    frame_release(frame);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_declaration_is_whole),
        cmocka_unit_test(memory_counts_once_for_each_process),
        cmocka_unit_test(a_row_has_the_quota_of_its_most_throttled_task),
        cmocka_unit_test(percentiles_are_within_a_quarter),
        cmocka_unit_test(a_breakdown_is_bounded_and_still_adds_up),
        cmocka_unit_test(a_large_key_that_comes_late_displaces_small_ones),
        cmocka_unit_test(merging_equals_adding_each_entry),
        cmocka_unit_test(a_field_that_was_on_for_a_while_has_its_rate_over_that_while),
        cmocka_unit_test(a_task_that_only_waited_has_a_row),
        cmocka_unit_test(a_sum_that_is_mostly_gaps_has_no_value),
        cmocka_unit_test(rows_that_count_where_the_total_does_not_keep_their_rates),
        cmocka_unit_test(work_keeps_the_label_that_it_was_done_under),
        cmocka_unit_test(long_names_and_commands_tell_processes_apart),
        cmocka_unit_test(a_tree_has_idle_ancestors_and_sums_its_collapsed_branches),
        cmocka_unit_test(sorting_again_orders_like_comparing),
        cmocka_unit_test(a_limit_per_second_is_a_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
