/* A recorder's folder: what comes back, its limits, its times, and what damage costs. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "model/profile_merge.h"
#include "model/sum.h"
#include "os/file.h"
#include "store/folder_index.h"
#include "store/folder_writer.h"
#include "store/history.h"
#include "tests/support/folders.h"
#include "tests/support/frame_text.h"
#include "tests/support/frames.h"
#include "tests/support/tree.h"

#define ROOT (((struct tree *)*state)->root)
#define ALL ((struct keep){KEEP_DEFAULT_BYTES, KEEP_DEFAULT_NS})
#define WHOLE ((struct span){0})
#define HOUR_NS (3600 * NS_PER_S)

/* When a first run's frame of that number ends. */
static struct moment end_of(int64_t seq)
{
    return (struct moment){.kind = MOMENT_DATE,
                           .ns = FOLDERS_BOOT_WALL_NS + (uint64_t)(100 + seq) * NS_PER_S};
}

static void record_plain(void **state, size_t count)
{
    struct test_recorder recorder;
    folders_start(&recorder, ROOT, ALL, 1);
    folders_add_plain(&recorder, count);
    folders_stop(&recorder);
}

static void assert_frames(const struct replayed *replayed, uint64_t first, uint64_t last)
{
    assert_int_equal(replayed->damage_count, 0);
    assert_int_equal(replayed->frames.count, last - first + 1);
    for (size_t i = 0; i < replayed->frames.count; i++)
        assert_int_equal(replayed->frames.items[i]->seq, first + i);
}

static void assert_span(void **state, struct span span, uint64_t first, uint64_t last)
{
    struct replayed replayed = folders_replay(ROOT, span);
    assert_frames(&replayed, first, last);
    folders_forget(&replayed);
}

static void assert_noted(const struct frame *frame, const char *words)
{
    VEC_FOREACH (note, &frame->notes) {
        if (strstr(*note, words))
            return;
    }
    fail_msg("no note has \"%s\"", words);
}

static glob_t files_in(void **state, const char *pattern)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%s", ROOT, pattern);
    glob_t files = {0};
    glob(path, 0, NULL, &files);
    return files;
}

static uint64_t disk_bytes(void **state)
{
    glob_t files = files_in(state, "0*");
    uint64_t bytes = 4096;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct stat status;
        assert_int_equal(stat(files.gl_pathv[i], &status), 0);
        bytes += ((uint64_t)status.st_size + 4095) / 4096 * 4096;
    }
    globfree(&files);
    return bytes;
}

static void rewrite(const char *path, const struct strbuf *bytes)
{
    int fd = open(path, O_WRONLY | O_TRUNC);
    assert_int_equal(strbuf_write(bytes, fd), 0);
    close(fd);
}

static void random_frames_come_back_with_their_functions(void **state)
{
    struct test_recorder recorder;
    struct frame *frames[2 * CHUNK_FRAME_LIMIT + 10];
    uint64_t random = 7;
    folders_start(&recorder, ROOT, ALL, 1);
    for (size_t i = 0; i < ARRAY_COUNT(frames); i++)
        folders_add(&recorder, frames[i] = folders_random_frame(&random, i + 1), 0);
    folders_stop(&recorder);

    struct replayed replayed = folders_replay(ROOT, WHOLE);
    assert_frames(&replayed, 1, ARRAY_COUNT(frames));
    for (size_t i = 0; i < ARRAY_COUNT(frames); i++) {
        struct frame *copy = replayed.frames.items[i];
        struct profile *profile = frames[i]->profile;
        assert_int_equal(!copy->profile, !profile);
        if (profile) {
            assert_int_equal(copy->profile->weight, profile->weight);
            assert_int_equal(copy->profile->late_names.count, profile->late_names.count);
            frames[i]->profile = profile_create(&profile->setup);
            profile_merge_functions(frames[i]->profile, profile, NULL);
            profile_destroy(profile);
            frames[i]->profile->late_names.count = copy->profile->late_names.count = 0;
            copy->profile->objects.count = frames[i]->profile->objects.count;
        }
        assert_true(frame_text_equal(copy, frames[i]));
        frame_release(frames[i]);
    }
    folders_forget(&replayed);
}

static void the_size_is_never_exceeded_and_the_oldest_goes_first(void **state)
{
    uint64_t random = 1, limit = 128 << 10;
    tree_write(*state, "notes.rec", "%s", "");
    for (int run = 0; run < 3; run++, limit -= 16 << 10) {
        struct test_recorder recorder;
        folders_start(&recorder, ROOT, (struct keep){limit, KEEP_DEFAULT_NS}, 1);
        for (uint64_t i = 1; i <= 100; i++) {
            struct frame *frame = frames_random(&random, i);
            folders_add(&recorder, frame, 0);
            frame_release(frame);
            assert_in_range(disk_bytes(state), run ? limit / 2 : 0, limit);
        }
        folders_stop(&recorder);
    }
    struct replayed replayed = folders_replay(ROOT, WHOLE);
    assert_in_range(replayed.frames.count, 5, 99);
    assert_frames(&replayed, 301 - replayed.frames.count, 300);
    folders_forget(&replayed);
    glob_t foreign = files_in(state, "notes.rec");
    assert_int_equal(foreign.gl_pathc, 1);
    globfree(&foreign);
}

static void age_goes_by_real_time_whatever_the_clock_does(void **state)
{
    struct keep keep = {KEEP_DEFAULT_BYTES, 80 * NS_PER_S};
    struct test_recorder recorder;
    folders_start(&recorder, ROOT, keep, 1);
    folders_add_plain(&recorder, 30);
    recorder.boot_wall_ns += 10000 * HOUR_NS;
    folders_add_plain(&recorder, 30);
    assert_span(state, WHOLE, 1, 60);
    recorder.boot_wall_ns -= 20000 * HOUR_NS;
    folders_add_plain(&recorder, 45);
    assert_span(state, WHOLE, 21, 105);
    uint64_t boot_wall_ns = recorder.boot_wall_ns + recorder.uptime_ns;
    folders_stop(&recorder);

    /* The machine boots at once, and the recorder starts 40 s later. */
    folders_start(&recorder, ROOT, keep, 2);
    recorder.boot_wall_ns = boot_wall_ns;
    recorder.uptime_ns = 40 * NS_PER_S;
    folders_add_plain(&recorder, 1);
    folders_stop(&recorder);
    assert_span(state, WHOLE, 61, 106);
}

static void a_span_has_the_frames_that_end_in_it(void **state)
{
    record_plain(state, 300);
    for (int64_t from = 118; from <= 122; from++) {
        assert_span(state, (struct span){end_of(from), end_of(from + 120), 0}, from, from + 120);
        struct moment later = end_of(from);
        later.ns++;
        assert_span(state, (struct span){later, later, 0}, from + 1, from + 1);
    }
    assert_span(state, (struct span){.from = end_of(-50)}, 1, 300);
    assert_span(state, (struct span){.to = end_of(7)}, 1, 7);
    const struct span empty[] = {{.from = end_of(301)}, {.to = end_of(-1)}};
    for (size_t i = 0; i < ARRAY_COUNT(empty); i++) {
        struct replayed replayed = folders_replay(ROOT, empty[i]);
        assert_false(replayed.opened);
        assert_non_null(strstr(replayed.error.message, "holds nothing"));
    }
}

static void a_step_back_keeps_the_order_and_real_ages(void **state)
{
    struct test_recorder recorder;
    folders_start(&recorder, ROOT, ALL, 1);
    folders_add_plain(&recorder, 50);
    recorder.boot_wall_ns -= 20 * NS_PER_S;
    folders_add_plain(&recorder, 50);
    folders_stop(&recorder);

    struct replayed replayed = folders_replay(ROOT, (struct span){.from = end_of(10)});
    assert_frames(&replayed, 10, 100);
    assert_noted(replayed.frames.items[41], "the clock was set back by 20s");
    folders_forget(&replayed);
    replayed = folders_replay(ROOT, (struct span){end_of(40), end_of(45), 0});
    assert_frames(&replayed, 60, 65);
    assert_non_null(strstr(replayed.remark, "more than once"));
    folders_forget(&replayed);
    assert_span(state, (struct span){.from = moment_ago(70 * NS_PER_S, end_of(80).ns)}, 30, 100);
}

/* A task whose id is its place, as in a real run. "app" has waited behind each of the others. */
static void add_run(void **state, uint64_t boot_id, uint64_t start_s, const char *events,
                    const int32_t pids[2])
{
    struct test_recorder recorder;
    folders_start(&recorder, ROOT, ALL, boot_id);
    recorder.uptime_ns = start_s * NS_PER_S;
    recorder.boot_wall_ns += (boot_id - 1) * HOUR_NS;
    struct frame *frame = frames_begin(1, events);
    fields_add(&frame->fields, FIELD_QUEUED_BEHIND);
    for (size_t i = 0; i < 2; i++) {
        struct task_row *task =
            frames_task(frame, pids[i], pids[i] == 10 ? "app" : "other", NS_PER_MS, COUNTS(5));
        task->info.id = task->info.process_id = i + 1;
    }
    size_t app = pids[1] == 10;
    struct task_key other = task_key_of(&frame->tasks.items[!app].info);
    frames_set(frame, &frame->tasks.items[app], FIELD_QUEUED_BEHIND, 0);
    row_add_entry(frame, &frame->tasks.items[app].row, FIELD_QUEUED_BEHIND,
                  KEY_OF({.number = 0}, {.task = &other}), COUNTS(9, 0, 0, 0));
    folders_add(&recorder, frame, 0);
    frame_release(frame);
    folders_stop(&recorder);
}

static void runs_read_as_one_recording(void **state)
{
    add_run(state, 1, 100, "page-faults", (int32_t[]){10, 20});
    add_run(state, 1, 200, "page-faults", (int32_t[]){30, 10});
    add_run(state, 2, 5, "cs", (int32_t[]){10, 20});
    struct recording_reader *reader = recording_open(ROOT, NULL);
    assert_int_equal(recording_run(reader)->events.count, 2);
    struct replayed replayed = {0};
    folders_read(reader, &replayed);
    assert_frames(&replayed, 1, 3);
    struct frame **frames = replayed.frames.items;
    assert_noted(frames[1], "the recorder was started again");
    assert_noted(frames[2], "the machine was started again");
    assert_int_equal(frames[1]->start_ns, 200 * NS_PER_S);
    assert_int_equal(frames[2]->start_ns, HOUR_NS + 5 * NS_PER_S);

    struct sum *sum = sum_create(SUM_NO_PROFILE);
    for (size_t i = 0; i < 3; i++) {
        sum_add(sum, frames[i]);
        struct frame *again = recording_reread(reader, i, true);
        assert_true(frame_text_equal(again, frames[i]));
        frame_release(again);
    }
    struct frame *summary = sum_take(sum);
    assert_int_equal(summary->tasks.count, 5); /* pid 10 lived through the restart only */
    const struct task_row *app = frames_find_task(summary, "app");
    assert_int_equal(app->row.cpu_ns.value, 2 * NS_PER_MS);
    const struct breakdown *behind = row_breakdown(&app->row, FIELD_QUEUED_BEHIND);
    assert_int_equal(breakdown_count(behind), 2);
    assert_int_equal(behind->entries[1].key.members[1].task->id, frames[1]->tasks.items[0].info.id);
    frame_release(summary);
    sum_destroy(sum);
    folders_forget(&replayed);
    recording_close(reader);
}

static void a_reader_follows_the_writer_and_outlives_pruning(void **state)
{
    struct test_recorder recorder;
    folders_start(&recorder, ROOT, (struct keep){KEEP_DEFAULT_BYTES, 80 * NS_PER_S}, 1);
    folders_add_plain(&recorder, 5);
    struct recording_reader *follower = recording_open(ROOT, NULL);
    struct replayed replayed = {0};
    for (uint64_t count = 12; count < 80; count += 7) {
        folders_read(follower, &replayed);
        folders_add_plain(&recorder, 7);
        assert_true(recording_follow(follower));
        folders_read(follower, &replayed);
        assert_frames(&replayed, 1, count);
    }
    folders_forget(&replayed);
    struct recording_reader *late = recording_open(ROOT, NULL);
    struct frame *first;
    assert_int_equal(recording_next(late, &first, NULL), RECORDING_FRAME);
    vec_push(&replayed.frames, first);
    folders_add_plain(&recorder, 40);
    folders_read(late, &replayed);
    assert_int_equal(replayed.damage_count, 0);
    assert_int_equal(replayed.frames.count, 10 + 45);
    assert_int_equal(replayed.frames.items[10]->seq, 31);
    assert_noted(replayed.frames.items[10], "has been removed");
    folders_forget(&replayed);

    recording_seek(follower, end_of(50));
    folders_read(follower, &replayed);
    assert_frames(&replayed, 50, 115);
    folders_forget(&replayed);
    recording_close(late);
    recording_close(follower);
    folders_stop(&recorder);
}

enum harm {
    CHANGED,
    REMOVED,
    ADDED,
    HARM_COUNT,
};

static void write_harmed(const char *path, const struct strbuf *whole, size_t at, enum harm harm)
{
    struct strbuf bytes = {0};
    strbuf_append(&bytes, whole->bytes, at);
    if (harm != REMOVED)
        strbuf_putc(&bytes, (char)~whole->bytes[at]);
    at += harm != ADDED;
    strbuf_append(&bytes, whole->bytes + at, whole->length - at);
    rewrite(path, &bytes);
    strbuf_free(&bytes);
}

/* The frames that are left are right, and those that are not are the end of one chunk. */
static void check_harmed(void **state, size_t chunk_frames, size_t frame_count)
{
    struct replayed replayed = folders_replay(ROOT, WHOLE);
    uint64_t missing = (UINT64_C(1) << frame_count) - 1, last = 0;
    VEC_FOREACH (frame, &replayed.frames) {
        assert_true((*frame)->seq > last);
        last = (*frame)->seq;
        assert_int_equal((*frame)->total.counts[0].value, last);
        missing &= ~(UINT64_C(1) << last >> 1);
    }
    if (missing) {
        size_t first = (size_t)__builtin_ctzll(missing);
        assert_int_equal(missing >> first, (1U << (chunk_frames - first % chunk_frames)) - 1);
        assert_true(replayed.damage_count > 0);
    }
    folders_forget(&replayed);
}

static void damage_costs_only_its_chunk(void **state)
{
    struct test_recorder recorder;
    folders_start(&recorder, ROOT, ALL, 1);
    for (int chunk = 0; chunk < 3; chunk++, recorder.uptime_ns += NS_PER_S)
        folders_add_plain(&recorder, 4);
    folders_stop(&recorder);
    glob_t files = files_in(state, "0*");
    const char *index_path = files.gl_pathv[0], *data_path = files.gl_pathv[1];
    struct strbuf index = {0}, data = {0};
    assert_true(file_read(os_real(), &index, "%s", index_path) >= 0);
    assert_true(file_read(os_real(), &data, "%s", data_path) >= 0);

    for (size_t at = 0; at < index.length; at += 5) {
        write_harmed(index_path, &index, at, at % HARM_COUNT);
        assert_span(state, WHOLE, 1, 12);
    }
    rewrite(index_path, &index);
    for (size_t at = 0; at < data.length; at += at < 40 ? 1 : 23) {
        write_harmed(data_path, &data, at, at % HARM_COUNT);
        check_harmed(state, 4, 12);
    }
    unlink(index_path);
    /* Without an index, a last record that is short looks as if a kill had cut it off. */
    for (size_t at = 0; at < data.length * 5 / 6; at += at < 40 ? 1 : 23) {
        write_harmed(data_path, &data, at, at % HARM_COUNT);
        check_harmed(state, 4, 12);
    }
    strbuf_free(&index);
    strbuf_free(&data);
    globfree(&files);
}

static void a_write_that_was_cut_off_is_no_damage(void **state)
{
    record_plain(state, 5);
    glob_t files = files_in(state, "0*");
    struct stat status;
    assert_int_equal(stat(files.gl_pathv[1], &status), 0);
    assert_int_equal(truncate(files.gl_pathv[0], 0), 0);
    assert_int_equal(truncate(files.gl_pathv[1], status.st_size - 3), 0);
    assert_span(state, WHOLE, 1, 4);
    assert_int_equal(truncate(files.gl_pathv[1], status.st_size + 5000), 0);
    assert_span(state, WHOLE, 1, 4);

    record_plain(state, 2);
    assert_span(state, WHOLE, 1, 6);
    assert_int_equal(stat(files.gl_pathv[0], &status), 0);
    assert_true(status.st_size > 0);
    globfree(&files);
}

static void a_segment_of_a_newer_format_is_named_and_passed_over(void **state)
{
    static const char newer[] = "\x89RATETOP\x09\0\0\0 and what a later version writes";
    tree_write_bytes(*state, "0000000007-20260101T000000Z.rec", newer, sizeof newer);
    record_plain(state, 3);
    struct replayed replayed = folders_replay(ROOT, WHOLE);
    assert_int_equal(replayed.frames.count, 3);
    assert_non_null(strstr(replayed.error.message, "of format 9: use a newer ratetop"));
    folders_forget(&replayed);
}

static void the_index_alone_shows_load_findings_and_gaps(void **state)
{
    struct test_recorder recorder;
    folders_start(&recorder, ROOT, ALL, 1);
    folders_add_plain(&recorder, 19);
    struct frame *frame = frames_begin(1, "page-faults");
    frames_task(frame, 10, "app", 3 * NS_PER_S / 2, NULL);
    folders_add(&recorder, frame, 0x80000004);
    frame_release(frame);
    recorder.uptime_ns += 15 * NS_PER_S;
    folders_add_plain(&recorder, 5);
    folders_stop(&recorder);

    glob_t files = files_in(state, "*.rec");
    assert_int_equal(truncate(files.gl_pathv[0], 0), 0);
    globfree(&files);
    struct folder_index index = {.fd = open(ROOT, O_RDONLY)};
    assert_int_equal(folder_index_update(&index), 0);
    struct overview_slot slots[4];
    folder_index_overview(&index, end_of(0).ns, 10 * NS_PER_S, slots, ARRAY_COUNT(slots));
    static const struct {
        uint64_t recorded_ns;
        float cpu_percent;
        uint32_t peak_cpu_percent, causes;
    } expected[] = {{10 * NS_PER_S, 50, 50, 0},
                    {10 * NS_PER_S, 60, 150, 0x80000004},
                    {0},
                    {5 * NS_PER_S, 50, 50, 0}};
    for (size_t i = 0; i < ARRAY_COUNT(slots); i++) {
        assert_int_equal(slots[i].recorded_ns, expected[i].recorded_ns);
        assert_float_equal(slots[i].cpu_percent, expected[i].cpu_percent, 0.01);
        assert_int_equal(slots[i].peak_cpu_percent, expected[i].peak_cpu_percent);
        assert_int_equal(slots[i].causes, expected[i].causes);
    }
    folder_index_free(&index);
    close(index.fd);
}

/* About 60 kB before compression. */
static void append_large(struct folder_writer *writer, uint64_t seq)
{
    static char note[60000];
    memset(note, 'x', sizeof note - 1);
    struct frame *frame = frames_begin(seq, "page-faults");
    frame_add_note(frame, note);
    assert_true(folder_writer_append(writer, frame, 0, NULL));
    frame_release(frame);
}

static void what_finds_no_room_in_memory_is_missed_and_said(void **state)
{
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    struct folder_writer *writer = folder_writer_open(ROOT, ALL, NULL);
    assert_true(folder_writer_begin(writer, &(struct run_info){0}, true, NULL));
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, before.rlim_max});
    struct error news;
    uint64_t seq = 0;
    append_large(writer, ++seq);
    while (!folder_writer_take_news(writer, &news))
        usleep(1000);
    while (seq < 200)
        append_large(writer, ++seq);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_non_null(strstr(news.message, strerror(EFBIG)));
    do {
        usleep(20000);
        append_large(writer, ++seq);
    } while (!folder_writer_take_news(writer, &news) || !strstr(news.message, "again"));
    assert_true(folder_writer_finish(writer, NULL));

    struct replayed replayed = folders_replay(ROOT, WHOLE);
    size_t kept = 0;
    while (replayed.frames.items[kept]->seq == kept + 1)
        kept++;
    assert_in_range(kept, 130, 140);
    assert_noted(replayed.frames.items[kept], strerror(EFBIG));
    char missed[64];
    snprintf(missed, sizeof missed, "; %zu intervals were missed",
             (size_t)seq - replayed.frames.count);
    assert_non_null(strstr(news.message, missed));
    folders_forget(&replayed);
}

static void a_seek_in_a_folder_or_a_file_restarts_the_history(void **state)
{
    record_plain(state, 130);
    char file[128];
    snprintf(file, sizeof file, "%s/cut.rec", ROOT);
    struct replayed all = folders_replay(ROOT, WHOLE);
    struct recording_writer *writer = recording_create(file, false, NULL);
    assert_true(recording_begin(writer, &(struct run_info){0}, NULL));
    VEC_FOREACH (frame, &all.frames)
        assert_true(recording_append(writer, *frame, NULL));
    assert_true(recording_finish(writer, NULL));
    folders_forget(&all);

    for (size_t i = 0; i < 2; i++) {
        struct recording_reader *reader = recording_open(i ? file : ROOT, NULL);
        struct history *history = history_create(1);
        history_use_recording(history, reader);
        for (int64_t from = 125; from > 100; from -= 10) {
            recording_seek(reader, end_of(from));
            history_clear(history);
            assert_int_equal(history_reach_ns(history), 0);
            folders_read(reader, &all);
            assert_frames(&all, from, 130);
            VEC_FOREACH (frame, &all.frames)
                history_add(history, *frame);
            struct frame *oldest = history_frame(history, history_first(history));
            assert_int_equal(oldest->seq, from);
            frame_release(oldest);
            folders_forget(&all);
        }
        history_destroy(history);
        recording_close(reader);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, tree_setup, tree_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(random_frames_come_back_with_their_functions),
        TEST(the_size_is_never_exceeded_and_the_oldest_goes_first),
        TEST(age_goes_by_real_time_whatever_the_clock_does),
        TEST(a_span_has_the_frames_that_end_in_it),
        TEST(a_step_back_keeps_the_order_and_real_ages),
        TEST(runs_read_as_one_recording),
        TEST(a_reader_follows_the_writer_and_outlives_pruning),
        TEST(damage_costs_only_its_chunk),
        TEST(a_write_that_was_cut_off_is_no_damage),
        TEST(a_segment_of_a_newer_format_is_named_and_passed_over),
        TEST(what_finds_no_room_in_memory_is_missed_and_said),
        TEST(a_seek_in_a_folder_or_a_file_restarts_the_history),
        TEST(the_index_alone_shows_load_findings_and_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
