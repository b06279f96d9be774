/* The history: what it keeps, what it drops, and what it gives back. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "store/history.h"
#include "tests/support/frame_text.h"
#include "tests/support/frames.h"
#include "tests/support/tree.h"

/* The same frame whenever it is asked for. */
static struct frame *frame_at(uint64_t position)
{
    uint64_t random = position;
    return frames_random(&random, position + 1);
}

static void add_and_release(struct history *history, struct frame *frame)
{
    history_add(history, frame);
    frame_release(frame);
}

static void assert_gives_back(struct history *history, uint64_t position)
{
    struct frame *expected = frame_at(position), *frame = history_frame(history, position);
    assert_true(frame_text_equal(frame, expected));
    assert_int_equal(history_digest(history, position)->seq, position + 1);
    frame_release(expected);
    frame_release(frame);
}

static void it_stays_within_its_bytes_and_gives_back_the_rest(void **state)
{
    (void)state;
    const size_t limit = 384 << 10; /* a few times the largest random frame */
    struct history *history = history_create(limit);
    assert_null(history_frame(history, 0));
    assert_int_equal(history_reach_ns(history), 0);
    for (uint64_t position = 0; position < 400; position++) {
        add_and_release(history, frame_at(position));
        assert_true(history_bytes(history) <= limit);
    }
    uint64_t first = history_first(history);
    assert_in_range(first, 1, 380);
    assert_int_equal(history_end(history), 400);
    assert_int_equal(history_reach_ns(history) / NS_PER_S, 400 - first);
    for (uint64_t position = first; position < 400; position++)
        assert_gives_back(history, position);
    assert_null(history_frame(history, first - 1));
    assert_null(history_digest(history, 400));
    history_destroy(history);
}

static void the_newest_frame_is_kept_whatever_the_limit(void **state)
{
    (void)state;
    struct history *history = history_create(0);
    for (uint64_t position = 0; position < 20; position++) {
        add_and_release(history, frame_at(position));
        assert_int_equal(history_first(history), position);
        assert_gives_back(history, position);
    }
    history_destroy(history);
}

static struct frame *steady_frame(uint64_t seq)
{
    struct frame *frame = frames_begin(seq, "page-faults");
    frames_task(frame, 10, "app", NS_PER_S / 2, COUNTS(seq));
    frames_samples(frame, "main", seq);
    return frame;
}

static void a_frame_is_packed_only_once_it_has_its_names(void **state)
{
    (void)state;
    struct history *history = history_create(HISTORY_DEFAULT_BYTES);
    struct frame *waiting = steady_frame(1);
    uint32_t site = profile_add_site(waiting->profile, 0, 0x1234);
    history_add(history, waiting);
    for (uint64_t seq = 2; seq <= 20; seq++)
        add_and_release(history, steady_frame(seq));
    assert_int_equal(waiting->references, 2);

    profile_name_site(waiting->profile, site, "late");
    add_and_release(history, steady_frame(21));
    assert_int_equal(waiting->references, 1);
    struct frame *unpacked = history_frame(history, 0);
    assert_string_equal(unpacked->profile->sites.items[site].symbol, "late");
    frame_release(unpacked);
    frame_release(waiting);
    history_destroy(history);
}

static void add_faults(void *context, uint64_t position, const struct frame *frame)
{
    assert_int_equal(frame->seq, position + 1);
    *(uint64_t *)context += frames_find_task(frame, "app")->row.counts[0].value;
}

static void digests_and_visits_cover_packed_and_live_frames(void **state)
{
    (void)state;
    struct history *history = history_create(HISTORY_DEFAULT_BYTES);
    for (uint64_t seq = 1; seq <= 20; seq++)
        add_and_release(history, steady_frame(seq));
    for (uint64_t seq = 1; seq <= 20; seq++) {
        const struct frame_digest *digest = history_digest(history, seq - 1);
        assert_true(digest->cpu_percent == 50 && digest_rate(digest, "page-faults") == seq);
        assert_true(digest_rate(digest, "cycles") < 0);
    }
    uint64_t faults = 0;
    history_visit(history, 10, 99, add_faults, &faults);
    assert_int_equal(faults, 155);
    history_destroy(history);
}

static void a_replayed_file_is_in_reach_from_its_start(void **state)
{
    (void)state;
    struct tree tree;
    tree_init(&tree);
    char path[128];
    snprintf(path, sizeof path, "%s/recording", tree.root);
    struct recording_writer *writer = recording_create(path, false, NULL);
    assert_true(recording_begin(writer, &(struct run_info){0}, NULL));
    for (uint64_t position = 0; position < 100; position++) {
        struct frame *frame = frame_at(position);
        assert_true(recording_append(writer, frame, NULL));
        frame_release(frame);
    }
    assert_true(recording_finish(writer, NULL));

    struct recording_reader *reader = recording_open(path, NULL);
    struct history *history = history_create(1024);
    history_use_recording(history, reader);
    for (struct frame *frame; recording_next(reader, &frame, NULL) == RECORDING_FRAME;)
        add_and_release(history, frame);
    for (uint64_t position = 0; position < 100; position++)
        assert_gives_back(history, position);

    tree_write(&tree, "recording", "%100000s", "something else");
    assert_null(history_frame(history, 0));
    history_destroy(history);
    recording_close(reader);
    tree_free(&tree);
}

/* One busy CPU at 1 kHz: 100 active threads, and samples at 700 addresses in 250 of 2,000
 * functions. */
static struct frame *working_machine(uint64_t *random, uint64_t seq)
{
    static const char *const words[] = {"alloc", "page",  "lock",  "read", "parse", "update",
                                        "queue", "inode", "fault", "hash", "entry", "flush"};
    struct frame *frame = frames_begin(seq, "page-faults,context-switches,cpu-migrations");
    char name[64];
    for (int32_t i = 0; i < 100; i++) {
        snprintf(name, sizeof name, "%s/%d", words[i % 12], i);
        frames_task(frame, 1000 + 37 * i, name, frames_random_below(random, 20 * NS_PER_MS),
                    COUNTS(frames_random_below(random, 3000), frames_random_below(random, 300), 0));
    }
    frames_samples(frame, "main", 300);
    uint64_t first_function = frames_random_below(random, 1750);
    for (int i = 0; i < 700; i++) {
        uint64_t function = first_function + frames_random_below(random, 250), mixed = function;
        uint64_t letters = frames_random_below(&mixed, 1 << 24);
        snprintf(name, sizeof name, "%s_%s_%s_%x", words[letters % 12], words[letters / 12 % 12],
                 words[letters / 144 % 12], (unsigned)function);
        uint32_t site = profile_add_named_site(frame->profile, 0,
                                               letters + frames_random_below(random, 512), name);
        struct profile_hit hit = {
            .stack = profile_add_stack(frame->profile, &site, 1), 1, NS_PER_MS};
        hit.task = (uint32_t)frames_random_below(random, 100);
        hit.cpu = (int32_t)frames_random_below(random, 8);
        profile_add_hit(frame->profile, &hit);
    }
    frame_seal(frame);
    return frame;
}

static void the_default_reaches_ten_minutes_of_a_working_machine(void **state)
{
    (void)state;
    struct history *history = history_create(HISTORY_DEFAULT_BYTES);
    uint64_t random = 1;
    struct frame *frames[10];
    for (uint64_t seq = 1; seq <= 600; seq++) {
        struct frame **frame = &frames[seq % ARRAY_COUNT(frames)];
        if (seq <= ARRAY_COUNT(frames))
            *frame = working_machine(&random, seq);
        (*frame)->start_ns = seq * NS_PER_S; /* long since packed; making each anew is slow */
        history_add(history, *frame);
    }
    assert_int_equal(history_reach_ns(history), 600 * NS_PER_S);
    for (size_t i = 0; i < ARRAY_COUNT(frames); i++)
        frame_release(frames[i]);
    history_destroy(history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_stays_within_its_bytes_and_gives_back_the_rest),
        cmocka_unit_test(the_newest_frame_is_kept_whatever_the_limit),
        cmocka_unit_test(a_frame_is_packed_only_once_it_has_its_names),
        cmocka_unit_test(digests_and_visits_cover_packed_and_live_frames),
        cmocka_unit_test(a_replayed_file_is_in_reach_from_its_start),
        cmocka_unit_test(the_default_reaches_ten_minutes_of_a_working_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
