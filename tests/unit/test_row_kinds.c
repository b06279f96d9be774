/*
 * A kind of row needs only its declaration. This program links a table with two more kinds than
 * ratetop has, and takes their rows and typed keys through sums, folding, recordings and outputs.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "model/fold.h"
#include "model/sum.h"
#include "output/output.h"
#include "store/codec.h"
#include "store/codec_keys.h"
#include "tests/support/frame_text.h"
#include "tests/support/frames.h"

#define ROWS_OF_DEVICES (ROWS_OF_CPUS + 1)
#define ROWS_OF_EDGES (ROWS_OF_CPUS + 2)

enum {
    DEVICE_LIMIT = 8,
    FRAME_COUNT = 12,
};

const struct row_kind row_kind_table[ROW_KIND_LIMIT] = {
    [ROWS_OF_CPUS] = {"cpus", "cpu", "CPU", .key.members = {KEY_MEMBER("cpu", NUMBER)},
                      .has_counts = true, ROW_FIELDS(FIELD_SYSTEM_NS), .limit = 64},
    [ROWS_OF_DEVICES] = {"devices", "device", "device", .key.members = {KEY_MEMBER("name", TEXT)},
                         .has_counts = true,
                         ROW_FIELDS(FIELD_READ_BYTES, FIELD_RSS_BYTES, FIELD_QUEUED_BEHIND),
                         .limit = DEVICE_LIMIT},
    [ROWS_OF_EDGES] = {"edges", "edge", "edge",
                       .key.members = {KEY_MEMBER("task", TASK), KEY_MEMBER("waker", TASK),
                                       KEY_MEMBER("via", TEXT)},
                       ROW_FIELDS(FIELD_RUNQ_NS), .limit = 4096},
};

static const struct key_layout *const edge_key = &row_kind_table[ROWS_OF_EDGES].key;
static const struct key_layout *const behind_key = &field_table[FIELD_QUEUED_BEHIND].key;

static struct frame *begin(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frame->fields = FIELDS_ALL;
    return frame;
}

static void add_device(struct frame *frame, const char *name, uint64_t read_bytes)
{
    struct row *row = &frame_add_row(frame, ROWS_OF_DEVICES, KEY_TEXT(name))->row;
    row->counts[0].value = read_bytes;
    row_set(frame, row, FIELD_READ_BYTES, (struct cell){read_bytes, QUALITY_EXACT});
    row_set(frame, row, FIELD_RSS_BYTES, (struct cell){frame->seq, QUALITY_EXACT});
}

/* One task waited for another: as an edge, and in the waiter's own breakdown. */
static void add_wait(struct frame *frame, size_t waiter, size_t waker, const char *via, uint64_t ns)
{
    struct task_key from = task_key_of(&frame->tasks.items[waiter].info);
    struct task_key to = task_key_of(&frame->tasks.items[waker].info);
    struct keyed_row *edge =
        frame_add_row(frame, ROWS_OF_EDGES, KEY_OF({.task = &from}, {.task = &to}, {.text = via}));
    row_set(frame, &edge->row, FIELD_RUNQ_NS, (struct cell){ns, QUALITY_EXACT});
    struct row *row = &frame->tasks.items[waiter].row;
    row_set(frame, row, FIELD_QUEUED_BEHIND, (struct cell){0, QUALITY_EXACT});
    row_add_entry(frame, row, FIELD_QUEUED_BEHIND, KEY_OF({.number = 3}, {.task = &to}), &ns);
}

static void add_ended(struct frame *frame, int32_t pid, const char *name, uint64_t lived_ns)
{
    struct task_info *info = &frames_task(frame, pid, name, 0, COUNTS(1))->info;
    info->born_ns = frame->start_ns + 1;
    info->ended_ns = info->born_ns + lived_ns;
    info->process_exited = true;
}

/* What a series of frames holds, as plain numbers. Tasks go by the first letter of their names. */
struct amounts {
    uint64_t edge_ns[4][4], behind_ns[4], read_bytes, device_faults;
};

static size_t letter_of(const char *name)
{
    assert_in_range(name[0], 'a', 'd');
    return (size_t)(name[0] - 'a');
}

static struct frame *random_frame(uint64_t *random, uint64_t seq, struct amounts *amounts)
{
    struct frame *frame = begin(seq);
    frames_task(frame, 1, "a", 0, COUNTS(1));
    frames_task(frame, 2, "b", 0, COUNTS(1));
    for (uint64_t left = frames_random_below(random, 8); left > 0; left--)
        add_ended(frame, (int32_t)(seq * 100 + left), frames_random_below(random, 2) ? "c" : "d",
                  frames_random_below(random, 2 * FOLD_LIFETIME_NS));
    for (uint64_t left = frames_random_below(random, 30); left > 0; left--) {
        size_t waiter = frames_random_below(random, frame->tasks.count);
        size_t waker = frames_random_below(random, frame->tasks.count);
        size_t to = letter_of(frame->tasks.items[waker].info.name);
        uint64_t ns = frames_random_below(random, NS_PER_MS);
        add_wait(frame, waiter, waker, frames_random_below(random, 2) ? "pipe" : "", ns);
        amounts->edge_ns[letter_of(frame->tasks.items[waiter].info.name)][to] += ns;
        amounts->behind_ns[to] += ns;
    }
    for (uint64_t left = frames_random_below(random, 2 * DEVICE_LIMIT); left > 0; left--) {
        uint64_t bytes = frames_random_below(random, 4096);
        add_device(frame, (char[]){(char)('A' + frames_random_below(random, 26)), '\033', '\0'},
                   bytes);
        amounts->read_bytes += bytes;
        amounts->device_faults += bytes;
    }
    frame_seal(frame);
    return frame;
}

/* A key must name a row that the frame still has, as that row describes itself. */
static size_t letter_of_listed(const struct frame *frame, const struct task_key *key)
{
    size_t rows = 0;
    VEC_FOREACH (task, &frame->tasks)
        rows += task->info.id == key->id && task->info.pid == key->pid &&
                task->info.tid == key->tid && strcmp(task->info.name, key->name) == 0;
    assert_int_equal(rows, 1);
    return letter_of(key->name);
}

static void add_behind(const struct frame *frame, const struct row *row, uint64_t ns[4])
{
    const struct breakdown *behind = row_breakdown(row, FIELD_QUEUED_BEHIND);
    for (size_t i = 0; i < breakdown_count(behind); i++) {
        const struct task_key *waker = key_member(behind_key, behind->entries[i].key, 1).task;
        ns[letter_of_listed(frame, waker)] += behind->entries[i].values[0];
    }
}

static void assert_holds(const struct frame *frame, const struct amounts *expected)
{
    struct amounts found = {0};
    uint64_t total_behind_ns[4] = {0};
    VEC_FOREACH (edge, &frame->keyed[ROWS_OF_EDGES]) {
        size_t from = letter_of_listed(frame, key_member(edge_key, edge->key, 0).task);
        size_t to = letter_of_listed(frame, key_member(edge_key, edge->key, 1).task);
        found.edge_ns[from][to] += row_get(frame, &edge->row, FIELD_RUNQ_NS).value;
        assert_true(edge == frame->keyed[ROWS_OF_EDGES].items ||
                    key_compare(edge_key, edge[-1].key, edge->key) < 0);
    }
    VEC_FOREACH (task, &frame->tasks)
        add_behind(frame, &task->row, found.behind_ns);
    add_behind(frame, &frame->total, total_behind_ns);
    VEC_FOREACH (device, &frame->keyed[ROWS_OF_DEVICES]) {
        found.read_bytes += row_get(frame, &device->row, FIELD_READ_BYTES).value;
        found.device_faults += device->row.counts[0].value;
    }
    assert_in_range(frame->keyed[ROWS_OF_DEVICES].count, 0, DEVICE_LIMIT);
    assert_memory_equal(&found, expected, sizeof found);
    assert_memory_equal(total_behind_ns, expected->behind_ns, sizeof total_behind_ns);
}

static struct wire_in reader_of(const struct wire_out *out)
{
    const uint8_t *bytes = (const uint8_t *)out->bytes.bytes;
    return (struct wire_in){.at = bytes, .end = bytes + out->bytes.length};
}

/* `damage`, if not NULL, is a text whose first letter is changed on the way. */
static struct frame *replayed(const struct frame *frame, const char *damage)
{
    struct run_info run = frames_run(frame), read = {0};
    struct wire_out header = {0}, part = {0};
    struct field_numbering numbering;
    codec_put_run(&header, &run);
    codec_put_counts(&part, frame);
    if (damage)
        *(char *)memmem(part.bytes.bytes, part.bytes.length, damage, strlen(damage)) = 'X';
    struct wire_in in = reader_of(&header);
    codec_get_run(&in, &read, &numbering);
    assert_null(wire_in_finish(&in));
    in = reader_of(&part);
    struct frame *copy = codec_get_counts(&in, &numbering);
    assert_null(wire_in_finish(&in));
    wire_out_free(&header);
    wire_out_free(&part);
    run_info_free(&run);
    run_info_free(&read);
    return copy;
}

static void rows_and_keys_survive_recording_summing_and_folding(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        uint64_t random = seed;
        struct amounts amounts = {0};
        struct sum *sum = sum_create(SUM_NO_PROFILE);
        for (uint64_t seq = 1; seq <= FRAME_COUNT; seq++) {
            struct frame *frame = random_frame(&random, seq, &amounts);
            frame->run_number = seed % 2 * 2; /* a sum of repeated runs folds all that has ended */
            struct frame *copy = replayed(frame, NULL);
            assert_true(frame_text_equal(frame, copy));
            sum_add(sum, copy);
            frame_release(copy);
            frame_release(frame);

            struct frame *so_far = sum_snapshot(sum);
            assert_holds(so_far, &amounts);
            copy = replayed(so_far, NULL);
            assert_true(frame_text_equal(so_far, copy));
            frame_release(copy);
            frame_release(so_far);
        }
        sum_destroy(sum);
    }
}

static void keys_follow_tasks_into_the_pool(void **state)
{
    (void)state;
    struct frame *frame = begin(1);
    frames_task(frame, 1, "a", 0, COUNTS(1));
    add_ended(frame, 2, "b", NS_PER_S / 2);
    add_ended(frame, 3, "c", NS_PER_S / 2);
    add_wait(frame, 0, 1, "child", 5);
    add_wait(frame, 0, 2, "child", 7);
    assert_true(fold_pool_smallest(frame, 0, 10));
    assert_int_equal(frame->keyed[ROWS_OF_EDGES].count, 1);
    const struct keyed_row *edge = frame->keyed[ROWS_OF_EDGES].items;
    assert_string_equal(key_member(edge_key, edge->key, 1).task->name, FOLD_POOL_NAME);
    assert_int_equal(row_get(frame, &edge->row, FIELD_RUNQ_NS).value, 12);
    assert_int_equal(row_breakdown(&frame->tasks.items[0].row, FIELD_QUEUED_BEHIND)->count, 1);
    frame_release(frame);
}

static void a_sum_names_a_task_by_its_latest_name(void **state)
{
    (void)state;
    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (uint64_t seq = 1; seq <= 2; seq++) {
        struct frame *frame = begin(seq);
        frames_task(frame, 1, "a", 0, COUNTS(1));
        frames_task(frame, 2, seq == 1 ? "sh" : "make", 0, COUNTS(1));
        add_wait(frame, 0, 1, "child", 5);
        frame_seal(frame);
        sum_add(sum, frame);
        frame_release(frame);
    }
    struct frame *total = sum_take(sum);
    const struct breakdown *behind = row_breakdown(&total->total, FIELD_QUEUED_BEHIND);
    const struct keyed_rows *edges = &total->keyed[ROWS_OF_EDGES];
    assert_true(edges->count == 1 && behind->count == 1);
    assert_string_equal(key_member(edge_key, edges->items[0].key, 1).task->name, "make");
    assert_string_equal(key_member(behind_key, behind->entries[0].key, 1).task->name, "make");
    frame_release(total);
    sum_destroy(sum);
}

static void the_smallest_rows_are_pooled_with_a_note(void **state)
{
    (void)state;
    struct frame *frame = begin(1);
    for (int i = 0; i < DEVICE_LIMIT + 2; i++)
        add_device(frame, (char[]){(char)('a' + i), '\0'}, (uint64_t)i + 1);
    frame_seal(frame);
    const struct keyed_row *devices = frame->keyed[ROWS_OF_DEVICES].items;
    assert_string_equal(devices[0].key.text, KEY_REST_TEXT);
    assert_int_equal(row_get(frame, &devices[0].row, FIELD_READ_BYTES).value, 1 + 2 + 3);
    assert_string_equal(devices[1].key.text, "d");
    assert_non_null(strstr(frame->notes.items[0], "too many devices"));
    frame_release(frame);
}

static void a_copy_of_a_full_breakdown_keeps_every_key(void **state)
{
    (void)state;
    struct frame *frame = begin(1);
    row_set(frame, &frame->total, FIELD_QUEUED_BEHIND, (struct cell){0, QUALITY_EXACT});
    for (int32_t cpu = 0; cpu < 2 * BREAKDOWN_LIMIT; cpu++)
        row_add_entry(frame, &frame->total, FIELD_QUEUED_BEHIND, CPU_AND_TASK(cpu, "hog"),
                      COUNTS(1));
    struct frame *copy = replayed(frame, NULL);
    assert_int_equal(row_breakdown(&copy->total, FIELD_QUEUED_BEHIND)->count, BREAKDOWN_LIMIT);
    assert_true(frame_text_equal(frame, copy));
    frame_release(copy);
    frame_release(frame);
}

static void the_joined_keys_of_old_recordings_are_split(void **state)
{
    (void)state;
    static const struct {
        const char *text, *name;
        int32_t cpu;
    } cases[] = {{"3 ffmpeg", "ffmpeg", 3},
                 {"12 7 zip", "7 zip", 12},
                 {"(others)", "(others)", -1},
                 {"99999999999 x", "99999999999 x", -1}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct wire_out out = {0};
        wire_put_text(&out, cases[i].text, CODEC_KEY_LIMIT);
        struct arena arena = {0};
        struct wire_in in = reader_of(&out);
        in.arena = &arena;
        struct key_room room;
        union key key = codec_get_joined_key(&in, &room);
        assert_int_equal(key_compare(behind_key, key, CPU_AND_TASK(cases[i].cpu, cases[i].name)),
                         0);
        assert_null(wire_in_finish(&in));
        arena_free(&arena);
        wire_out_free(&out);
    }
}

static struct frame *small_frame(uint64_t seq)
{
    struct frame *frame = begin(seq);
    frames_task(frame, 10, "app", 0, COUNTS(1));
    frames_task(frame, 20, "d\"b", 0, COUNTS(1));
    add_wait(frame, 0, 1, "pipe", NS_PER_S / 2);
    add_device(frame, "sda", 4096);
    frame_seal(frame);
    return frame;
}

static void a_reader_skips_a_kind_that_it_does_not_know(void **state)
{
    (void)state;
    struct frame *frame = small_frame(1), *copy = replayed(frame, "devices with counts by text");
    assert_int_equal(copy->keyed[ROWS_OF_DEVICES].count, 0);
    assert_int_equal(copy->keyed[ROWS_OF_EDGES].count, 1);
    frame_release(copy);
    frame_release(frame);
}

/* Writes two intervals, and looks for each of `parts`, which end with NULL. */
static void assert_written(enum output_format format, const char *const *parts)
{
    char path[] = "/tmp/ratetop-kinds-XXXXXX";
    close(mkstemp(path));
    struct frame *frames[] = {small_frame(1), small_frame(2)};
    struct run_info run = frames_run(frames[0]);
    struct output_config config = {.format = format, .path = path};
    struct output *output = output_open(&config, NULL);
    assert_int_equal(output_begin(output, &run, NULL), OUTPUT_OK);
    for (size_t i = 0; i < ARRAY_COUNT(frames); i++) {
        assert_int_equal(output_interval(output, frames[i], NULL), OUTPUT_OK);
        frame_release(frames[i]);
    }
    output_close(output);
    run_info_free(&run);

    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    unlink(path);
    for (; *parts; parts++)
        if (!strstr(text, *parts))
            fail_msg("no\n%s\nin\n%s", *parts, text);
}

static void every_output_lists_the_rows(void **state)
{
    (void)state;
    assert_written(
        OUTPUT_JSON,
        (const char *const[]){
            "\"devices\":[{\"name\":\"sda\",\"cpu_ns\":0,",
            ("\"edges\":[{\"pid\":10,\"tid\":10,\"name\":\"app\",\"waker_pid\":20,\"waker_tid\":20,"
             "\"waker_name\":\"d\\\"b\",\"via\":\"pipe\",\"runq_ns\":500000000,\"runq_pct\":50}]"),
            ("\"queued_behind\":[{\"cpu_and_task\":\"3 d\\\"b\",\"ns\":500000000,"
             "\"tasks\":[{\"pid\":20,\"tid\":20,\"ns\":500000000}],\"cpu\":3,\"pid\":20,\"tid\":"
             "20,"),
            NULL});
    assert_written(
        OUTPUT_CSV,
        (const char *const[]){
            ",device,,,,,\"sda\",,,,,0,0,,,4096,4096,,,,,,4096,",
            ",edge,,10,10,,\"app d\"\"b pipe\",,,,,,,not-counted,,,,not-counted,,500000000,,50,",
            NULL});
    assert_written(
        OUTPUT_PROMETHEUS,
        (const char *const[]){
            "\nratetop_device_read_bytes_total{name=\"sda\"} 8192\n",
            "\nratetop_device_rss_bytes{name=\"sda\"} 2\n",
            "\nratetop_edge_runq_seconds_total{task=\"app\",waker=\"d\\\"b\",via=\"pipe\"} 1\n",
            NULL});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_and_keys_survive_recording_summing_and_folding),
        cmocka_unit_test(keys_follow_tasks_into_the_pool),
        cmocka_unit_test(a_sum_names_a_task_by_its_latest_name),
        cmocka_unit_test(the_smallest_rows_are_pooled_with_a_note),
        cmocka_unit_test(a_copy_of_a_full_breakdown_keeps_every_key),
        cmocka_unit_test(a_reader_skips_a_kind_that_it_does_not_know),
        cmocka_unit_test(the_joined_keys_of_old_recordings_are_split),
        cmocka_unit_test(every_output_lists_the_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
