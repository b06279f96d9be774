/* Format 2 can grow: what a newer writer adds is skipped, and the rest reads the same. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "store/codec.h"
#include "store/section.h"
#include "tests/support/frame_text.h"
#include "tests/support/frames.h"

static struct wire_in reader_of(const struct wire_out *out)
{
    const uint8_t *bytes = (const uint8_t *)out->bytes.bytes;
    return (struct wire_in){.at = bytes, .end = bytes + out->bytes.length};
}

/* The same part with an unknown section before each of its own, and more bytes after each. */
static struct wire_out extended(const struct wire_out *part)
{
    struct wire_out longer = {0}, out = {0};
    struct wire_in in = reader_of(part), section;
    for (uint64_t tag; section_open(&in, &tag, &section); section_close(&in, &section)) {
        wire_put_text(&out, "a text that must not take a number", WIRE_NAME_LIMIT);
        section_put(&longer, 100 + (unsigned)tag, &out);
        strbuf_append(&out.bytes, section.at, (size_t)(section.end - section.at));
        wire_put(&out, 12345);
        section_put(&longer, (unsigned)tag, &out);
    }
    assert_null(wire_in_finish(&in));
    return longer;
}

static struct frame *decode(const struct wire_out *part, const struct field_numbering *numbering)
{
    struct wire_in in = reader_of(part);
    struct frame *frame = codec_get_counts(&in, numbering);
    assert_null(wire_in_finish(&in));
    return frame;
}

static void unknown_sections_and_tails_are_skipped(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (uint64_t seq = 1; seq <= 20; seq++) {
        struct frame *frame = frames_random(&random, seq);
        profile_destroy(frame->profile);
        frame->profile = NULL;
        struct wire_out part = {0};
        codec_put_counts(&part, frame);
        struct wire_out longer = extended(&part);
        struct frame *copy = decode(&longer, &(struct field_numbering){0});
        assert_true(frame_text_equal(frame, copy));
        frame_release(copy);
        frame_release(frame);
        wire_out_free(&part);
        wire_out_free(&longer);
    }
}

static void replace(struct strbuf *bytes, const char *from, const char *to)
{
    char *at = memmem(bytes->bytes, bytes->length, from, strlen(from));
    assert_non_null(at);
    for (; *to; to++)
        *at++ = *to;
}

static void fields_go_by_their_declared_names(void **state)
{
    (void)state;
    struct frame *frame = frames_begin(1, "page-faults");
    frame->fields = FIELDS_DEFAULT;
    struct task_row *task = frames_task(frame, 10, "app", 1, NULL);
    frames_set(frame, task, FIELD_RUNQ_NS, 5);
    frames_set(frame, task, FIELD_READ_BYTES, 6);
    frames_set(frame, task, FIELD_RSS_BYTES, 7);
    frames_set(frame, task, FIELD_THREADS, 8);
    struct run_info run = frames_run(frame), read = {0};
    struct wire_out header = {0}, part = {0};
    codec_put_run(&header, &run);
    codec_put_counts(&part, frame);

    /* As if the writer had other fields at these places. */
    replace(&header.bytes, "runq_ns", "unknown");
    replace(&header.bytes, "waits.lock", "waits.next");
    replace(&header.bytes, "read_bytes", "waits.lock");
    replace(&header.bytes, "threads", "runq_ns");
    struct wire_out longer = extended(&header);
    struct wire_in in = reader_of(&longer);
    struct field_numbering numbering;
    codec_get_run(&in, &read, &numbering);
    assert_null(wire_in_finish(&in));
    struct frame *copy = decode(&part, &numbering);
    const struct row *row = &copy->tasks.items[0].row;
    assert_int_equal(row_get(copy, row, FIELD_WAIT_LOCK).value, 6);
    assert_int_equal(row_get(copy, row, FIELD_RSS_BYTES).value, 7);
    field_set gone = FIELDS(FIELD_RUNQ_NS, FIELD_READ_BYTES, FIELD_THREADS);
    assert_true(fields_equal(
        copy->fields, fields_union(fields_without(FIELDS_DEFAULT, gone), FIELDS(FIELD_WAIT_LOCK))));
    assert_true(fields_equal(read.fields, copy->fields));

    frame_release(copy);
    frame_release(frame);
    run_info_free(&run);
    run_info_free(&read);
    wire_out_free(&header);
    wire_out_free(&longer);
    wire_out_free(&part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_sections_and_tails_are_skipped),
        cmocka_unit_test(fields_go_by_their_declared_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
