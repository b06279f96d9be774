/* Recordings: exact round trips, and what is left after every kind of damage. */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>
#include <zstd.h>

#include "os/file.h"
#include "store/envelope.h"
#include "store/packer.h"
#include "store/recording.h"
#include "tests/support/frame_text.h"
#include "tests/support/frames.h"
#include "tests/support/tree.h"

enum {
    SAMPLE_FRAMES = 3
};

/* A small recording, and where each of its records ends. */
struct sample {
    struct strbuf bytes;
    size_t header_end;
    size_t frame_ends[SAMPLE_FRAMES];
};

/* What reading something to its end gave. */
struct outcome {
    bool opened;
    size_t frame_count;
    uint64_t seq_bits;
    size_t damage_count;
    struct error error;
};

struct path {
    char text[128];
};

static struct path path_in(void **state, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", ((struct tree *)*state)->root, name);
    return path;
}

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status;
}

static void assert_mentions(const struct error *error, const char *words)
{
    if (!strstr(error->message, words))
        fail_msg("\"%s\" lacks \"%s\"", error->message, words);
}

static struct frame *small_frame(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frames_task(frame, 10, "app", seq * NS_PER_MS, COUNTS(seq * 1000));
    frames_samples(frame, "leaf,main", seq);
    return frame;
}

static bool append_small(struct recording_writer *writer, uint64_t seq, struct error *error)
{
    struct frame *frame = small_frame(seq);
    bool appended = recording_append(writer, frame, error);
    frame_release(frame);
    return appended;
}

static struct recording_writer *begin(const char *path, bool force)
{
    struct recording_writer *writer = recording_create(path, force, NULL);
    assert_non_null(writer);
    assert_true(recording_begin(writer, &(struct run_info){0}, NULL));
    return writer;
}

static struct sample make_sample(const char *path)
{
    struct sample sample = {0};
    struct recording_writer *writer = begin(path, false);
    sample.header_end = (size_t)status_of(path).st_size;
    for (size_t i = 0; i < SAMPLE_FRAMES; i++) {
        assert_true(append_small(writer, i + 1, NULL));
        sample.frame_ends[i] = (size_t)status_of(path).st_size;
    }
    assert_true(recording_finish(writer, NULL));
    assert_true(file_read(os_real(), &sample.bytes, "%s", path) >= 0);
    return sample;
}

static enum recording_status read_available(struct recording_reader *reader,
                                            struct outcome *outcome)
{
    for (;;) {
        struct frame *frame;
        enum recording_status status = recording_next(reader, &frame, &outcome->error);
        if (status == RECORDING_END || status == RECORDING_WAIT)
            return status;
        outcome->damage_count += status == RECORDING_DAMAGE;
        if (status == RECORDING_FRAME) {
            struct frame *expected = small_frame(frame->seq);
            assert_true(frame_text_equal(frame, expected));
            outcome->frame_count++;
            outcome->seq_bits |= UINT64_C(1) << (frame->seq - 1);
            frame_release(expected);
            frame_release(frame);
        }
    }
}

static struct outcome read_fd(int fd)
{
    struct outcome outcome = {0};
    struct recording_reader *reader = recording_open_fd(fd, "sample", &outcome.error);
    outcome.opened = reader;
    if (reader)
        assert_int_equal(read_available(reader, &outcome), RECORDING_END);
    recording_close(reader);
    return outcome;
}

/* Reads the one run of bytes followed by the other. */
static struct outcome read_joined(const void *head, size_t head_size, const void *tail,
                                  size_t tail_size)
{
    int fd = memfd_create("sample", 0);
    assert_int_equal(pwrite(fd, head, head_size, 0), head_size);
    assert_int_equal(pwrite(fd, tail, tail_size, (off_t)head_size), tail_size);
    return read_fd(fd);
}

static struct outcome read_bytes(const void *bytes, size_t size)
{
    return read_joined(bytes, size, "", 0);
}

static void random_frames_come_back_exactly(void **state)
{
    struct path path = path_in(state, "random");
    struct recording_writer *writer = begin(path.text, false);
    for (uint64_t seq = 1, random = 7; seq <= 200; seq++) {
        struct frame *frame = frames_random(&random, seq);
        assert_true(recording_append(writer, frame, NULL));
        frame_release(frame);
    }
    assert_true(recording_finish(writer, NULL));

    struct recording_reader *reader = recording_open(path.text, NULL);
    struct frame *frame;
    for (uint64_t seq = 1, random = 7; seq <= 200; seq++) {
        struct frame *expected = frames_random(&random, seq);
        assert_int_equal(recording_next(reader, &frame, NULL), RECORDING_FRAME);
        assert_true(frame_text_equal(frame, expected));
        frame_release(frame);
        frame_release(expected);
    }
    assert_int_equal(recording_next(reader, &frame, NULL), RECORDING_END);
    assert_int_equal(recording_next(reader, &frame, NULL), RECORDING_END);
    recording_close(reader);
}

static void extreme_values_come_back_exactly(void **state)
{
    (void)state;
    struct frame *frame = small_frame(UINT64_MAX);
    frame->start_ns = frame->total.counts[0].value = UINT64_MAX;
    struct task_info *info = &frames_task(frame, INT32_MAX, "fifteen-letters", 0, NULL)->info;
    info->id = UINT64_C(1) << 63;
    info->tid = -1;
    info->uid = TASK_UID_UNKNOWN;
    frame_add_cpu(frame, 8191);
    frame->profile->sites.items[0].offset = PROFILE_OFFSET_POOLED;
    frame->profile->hits.items[0].cpu = PROFILE_CPU_POOLED;

    struct packer packer = {0};
    struct strbuf bytes = {0};
    assert_true(packer_pack_frame(&packer, frame, &bytes, NULL));
    struct frame *copy = packer_unpack_frame(&packer, bytes.bytes, bytes.length, true, NULL);
    assert_true(frame_text_equal(frame, copy));
    frame_release(copy);
    frame_release(frame);
    strbuf_free(&bytes);
    packer_free(&packer);
}

static void assert_reads_as(const char *path, const char *listing)
{
    struct error error = {0};
    struct recording_reader *reader = recording_open(path, &error);
    assert_string_equal(error.message, "");
    struct strbuf read = {0}, expected = {0};
    char *text = frame_text_of_run(recording_run(reader));
    strbuf_puts(&read, text);
    free(text);
    for (struct frame *frame; recording_next(reader, &frame, &error) == RECORDING_FRAME;) {
        strbuf_puts(&read, text = frame_text(frame));
        free(text);
        frame_release(frame);
    }
    strbuf_putc(&read, '\n');
    assert_string_equal(error.message, "");
    assert_true(file_read(os_real(), &expected, "%s", listing) >= 0);
    assert_string_equal(read.bytes, expected.bytes);
    strbuf_free(&read);
    strbuf_free(&expected);
    recording_close(reader);
}

static void the_fixtures_still_read_the_same(void **state)
{
    (void)state;
    assert_reads_as("tests/fixtures/format-1.rec", "tests/fixtures/format-1.txt");
    assert_reads_as("tests/fixtures/format-2.rec", "tests/fixtures/format-2.txt");
    setenv("TZ", "UTC", 1); /* its notes have local times */
    assert_reads_as("tests/fixtures/format-3", "tests/fixtures/format-3.txt");
}

static size_t frames_within(const struct sample *sample, size_t size)
{
    size_t count = 0;
    while (count < SAMPLE_FRAMES && sample->frame_ends[count] <= size)
        count++;
    return count;
}

static void a_cut_at_any_offset_leaves_every_whole_frame(void **state)
{
    struct sample sample = make_sample(path_in(state, "sample").text);
    for (size_t size = 0; size <= sample.bytes.length; size++) {
        struct outcome outcome = read_bytes(sample.bytes.bytes, size);
        assert_int_equal(outcome.opened, size >= sample.header_end);
        assert_int_equal(outcome.frame_count, frames_within(&sample, size));
        assert_int_equal(outcome.damage_count, outcome.opened && size < sample.bytes.length);
        if (size < sample.bytes.length)
            assert_mentions(&outcome.error, size ? "sample is cut short" : "sample is empty");
    }
    strbuf_free(&sample.bytes);
}

static void assert_only_that_frame_is_lost(const struct sample *sample, size_t at,
                                           struct outcome outcome)
{
    assert_int_equal(outcome.error.kind, ERROR_FAILURE);
    assert_int_equal(outcome.opened, at >= sample->header_end);
    if (outcome.opened) {
        assert_int_equal(outcome.seq_bits, 7 & ~(1U << frames_within(sample, at)));
        assert_int_equal(outcome.damage_count, 1);
    }
}

static void a_changed_bit_anywhere_costs_only_its_frame(void **state)
{
    struct sample sample = make_sample(path_in(state, "sample").text);
    for (size_t at = 0; at < sample.bytes.length; at++) {
        sample.bytes.bytes[at] ^= (char)(1 << at % 8);
        assert_only_that_frame_is_lost(&sample, at,
                                       read_bytes(sample.bytes.bytes, sample.bytes.length));
        sample.bytes.bytes[at] ^= (char)(1 << at % 8);
    }
    strbuf_free(&sample.bytes);
}

static void a_missing_byte_costs_only_its_frame(void **state)
{
    struct sample sample = make_sample(path_in(state, "sample").text);
    const char *bytes = sample.bytes.bytes;
    for (size_t at = sample.header_end + 1; at < sample.bytes.length; at += 7)
        assert_only_that_frame_is_lost(
            &sample, at, read_joined(bytes, at, bytes + at + 1, sample.bytes.length - at - 1));
    strbuf_free(&sample.bytes);
}

static void a_missing_frame_and_a_second_recording_are_noticed(void **state)
{
    struct sample sample = make_sample(path_in(state, "sample").text);
    const char *bytes = sample.bytes.bytes;
    size_t size = sample.bytes.length, *ends = sample.frame_ends;
    struct outcome outcome = read_joined(bytes, ends[0], bytes + ends[1], size - ends[1]);
    assert_mentions(&outcome.error, "2 frames of the 3 written");

    outcome = read_joined(bytes, size, bytes, size);
    assert_int_equal(outcome.frame_count, 3);
    assert_mentions(&outcome.error, "goes on after the end");

    outcome = read_joined(bytes, ends[0], bytes, size);
    assert_int_equal(outcome.frame_count, 1);
    assert_mentions(&outcome.error, "another recording");
    strbuf_free(&sample.bytes);
}

static void a_pipe_may_deliver_one_byte_at_a_time(void **state)
{
    struct sample sample = make_sample(path_in(state, "sample").text);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], sample.bytes.bytes, sample.header_end), sample.header_end);
    struct recording_reader *reader = recording_open_fd(ends[0], "pipe", NULL);
    assert_false(recording_can_seek(reader));
    struct outcome outcome = {0};
    for (size_t at = sample.header_end; at < sample.bytes.length; at++) {
        assert_int_equal(read_available(reader, &outcome), RECORDING_WAIT);
        assert_int_equal(outcome.frame_count, frames_within(&sample, at));
        assert_int_equal(write(ends[1], sample.bytes.bytes + at, 1), 1);
    }
    assert_int_equal(read_available(reader, &outcome), RECORDING_END);
    assert_int_equal(outcome.damage_count, 0);
    assert_null(recording_reread(reader, 0, true));
    recording_close(reader);
    close(ends[1]);
    strbuf_free(&sample.bytes);
}

static void other_files_are_refused_by_name(void **state)
{
    static const char *const cases[][2] = {
        {"hello, world", "sample is not a ratetop recording"},
        {"PERFILE2....", "perf report"},
        {"{\"type\":\"hea", "JSON output"},
        {"\x89RATETOP\4\0\0\0", "of format 4, and ratetop"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct outcome outcome = read_bytes(cases[i][0], ENVELOPE_SIGNATURE_SIZE);
        assert_false(outcome.opened);
        assert_mentions(&outcome.error, cases[i][1]);
    }
    struct error error;
    assert_null(recording_open(path_in(state, "").text, &error));
    assert_mentions(&error, "holds no recorded interval");
    assert_null(recording_open(path_in(state, "absent").text, &error));
    assert_mentions(&error, "absent: No such file");
}

static void assert_refused(const struct strbuf *packed, const char *words)
{
    struct packer packer = {0};
    struct error error;
    assert_null(packer_unpack_frame(&packer, packed->bytes, packed->length, true, &error));
    assert_mentions(&error, words);
    packer_free(&packer);
}

static void sizes_beyond_the_limits_are_refused(void **state)
{
    (void)state;
    /* A zstd frame of one empty block that claims to hold a terabyte. */
    static const char huge[] = "\x28\xb5\x2f\xfd\xc0\0"
                               "\0\0\0\0\0\1\0\0"
                               "\1\0\0";
    struct strbuf packed = {0};
    strbuf_append(&packed, huge, sizeof huge - 1);
    assert_refused(&packed, "beyond the limit of 32 MiB");

    char many_events[200] = {1, 100, FRAME_EVENT_LIMIT + 1}; /* the first section, and its size */
    strbuf_clear(&packed);
    char *room = strbuf_reserve(&packed, 400);
    strbuf_set_length(&packed, ZSTD_compress(room, 400, many_events, sizeof many_events, 1));
    assert_refused(&packed, "a size is beyond its limit");
    strbuf_free(&packed);
}

static void frames_with_impossible_content_are_refused(void **state)
{
    (void)state;
    static const char *const faults[] = {
        "index is out of range", "index is out of range", "value is out of range",
        "value is out of range", "stack is empty",        "scale is negative",
        "name is missing",       "unknown type",          "value is out of range",
    };
    for (size_t i = 0; i < ARRAY_COUNT(faults); i++) {
        struct frame *frame = small_frame(1);
        struct profile *profile = frame->profile;
        profile->hits.items[0].task += i == 0;
        profile->hits.items[0].stack += i == 1;
        frame->total.counts[0].quality = i == 2 ? QUALITY_DENIED + 1 : QUALITY_EXACT;
        profile->setup.mode = i == 3 ? SAMPLE_PERIOD + 1 : SAMPLE_PERIOD;
        profile->stacks.items[0].depth *= i != 4;
        frame->events[0].scale = i == 5 ? -1 : 1;
        frame->events[0].name = i == 6 ? NULL : "name";
        frame_add_cpu(frame, 5)->core_type = i == 7 ? '\033' : 'P';
        frame_add_cpu(frame, i == 8 ? 5 : 6);

        struct packer packer = {0};
        struct strbuf packed = {0};
        assert_true(packer_pack_frame(&packer, frame, &packed, NULL));
        assert_refused(&packed, faults[i]);
        strbuf_free(&packed);
        packer_free(&packer);
        frame_release(frame);
    }
}

static void a_file_is_private_and_overwritten_only_by_force(void **state)
{
    struct path path = path_in(state, "kept");
    assert_true(recording_finish(recording_create(path.text, false, NULL), NULL));
    assert_int_not_equal(access(path.text, F_OK), 0);
    mode_t mask = umask(0);
    assert_true(recording_finish(begin(path.text, false), NULL));
    umask(mask);
    assert_int_equal(status_of(path.text).st_mode & 0777, 0600);

    tree_write(*state, "kept", "%5000s", "precious");
    assert_int_equal(chmod(path.text, 0644), 0);
    struct error error;
    assert_null(recording_create(path.text, false, &error));
    assert_mentions(&error, "--force");
    assert_true(recording_finish(recording_create(path.text, true, NULL), NULL));
    assert_int_equal(status_of(path.text).st_size, 5000);

    assert_true(recording_finish(begin(path.text, true), NULL));
    assert_int_equal(status_of(path.text).st_mode & 0777, 0600);
    assert_int_equal(read_fd(open(path.text, O_RDONLY)).error.kind, ERROR_NONE);

    struct recording_reader *reader = recording_open(path.text, NULL);
    assert_null(recording_create(path.text, true, &error));
    assert_mentions(&error, "being recorded or replayed");
    recording_close(reader);
}

static void a_full_disk_keeps_what_was_written(void **state)
{
    struct path path = path_in(state, "full");
    struct recording_writer *writer = begin(path.text, false);
    assert_true(append_small(writer, 1, NULL));
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){status_of(path.text).st_size + 50, before.rlim_max});
    struct error error;
    bool appended = append_small(writer, 2, &error);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_false(appended);
    assert_mentions(&error, "up to frame 1, can be replayed");
    assert_false(recording_pipe_closed(writer));
    assert_false(append_small(writer, 3, NULL));
    assert_true(recording_finish(writer, NULL));

    struct outcome outcome = read_fd(open(path.text, O_RDONLY));
    assert_int_equal(outcome.frame_count, 1);
    assert_mentions(&outcome.error, "cut short after 1 whole frame: 50 more bytes");
}

static void a_closed_pipe_is_told_from_other_failures(void **state)
{
    struct path path = path_in(state, "fifo");
    assert_int_equal(mkfifo(path.text, 0600), 0);
    int listener = open(path.text, O_RDONLY | O_NONBLOCK);
    struct recording_writer *writer = begin(path.text, false);
    close(listener);
    signal(SIGPIPE, SIG_IGN);
    assert_false(append_small(writer, 1, NULL));
    assert_true(recording_pipe_closed(writer));
    assert_true(recording_finish(writer, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(random_frames_come_back_exactly, tree_setup, tree_teardown),
        cmocka_unit_test_setup_teardown(extreme_values_come_back_exactly, tree_setup,
                                        tree_teardown),
        cmocka_unit_test_setup_teardown(the_fixtures_still_read_the_same, tree_setup,
                                        tree_teardown),
        cmocka_unit_test_setup_teardown(a_cut_at_any_offset_leaves_every_whole_frame, tree_setup,
                                        tree_teardown),
        cmocka_unit_test_setup_teardown(a_changed_bit_anywhere_costs_only_its_frame, tree_setup,
                                        tree_teardown),
        cmocka_unit_test_setup_teardown(a_missing_byte_costs_only_its_frame, tree_setup,
                                        tree_teardown),
        cmocka_unit_test_setup_teardown(a_missing_frame_and_a_second_recording_are_noticed,
                                        tree_setup, tree_teardown),
        cmocka_unit_test_setup_teardown(a_pipe_may_deliver_one_byte_at_a_time, tree_setup,
                                        tree_teardown),
        cmocka_unit_test_setup_teardown(other_files_are_refused_by_name, tree_setup, tree_teardown),
        cmocka_unit_test_setup_teardown(sizes_beyond_the_limits_are_refused, tree_setup,
                                        tree_teardown),
        cmocka_unit_test_setup_teardown(frames_with_impossible_content_are_refused, tree_setup,
                                        tree_teardown),
        cmocka_unit_test_setup_teardown(a_file_is_private_and_overwritten_only_by_force, tree_setup,
                                        tree_teardown),
        cmocka_unit_test_setup_teardown(a_full_disk_keeps_what_was_written, tree_setup,
                                        tree_teardown),
        cmocka_unit_test_setup_teardown(a_closed_pipe_is_told_from_other_failures, tree_setup,
                                        tree_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
