#include "tests/support/folders.h"

#include <stdio.h>

#include "model/keyed_rows.h"
#include "store/codec_keys.h"
#include "tests/support/frames.h"

void folders_start(struct test_recorder *recorder, const char *path, struct keep keep,
                   uint64_t boot_id)
{
    static uint64_t run_count;
    *recorder =
        (struct test_recorder){.uptime_ns = 100 * NS_PER_S, .boot_wall_ns = FOLDERS_BOOT_WALL_NS};
    if (!folder_space_open(&recorder->appender.space, path, keep, NULL))
        abort();
    recorder->appender.origin = (struct chunk_origin){.run_id = ++run_count, .boot_id = boot_id};
    recorder->appender.syncer = syncer_create();
}

void folders_add(struct test_recorder *recorder, struct frame *frame, uint32_t causes)
{
    if (!recorder->appender.run.length) {
        struct run_info run = frames_run(frame);
        chunk_encode_run(&run, &recorder->appender.run, NULL);
        run_info_free(&run);
    }
    frame->seq = ++recorder->seq;
    frame->start_ns = recorder->uptime_ns;
    frame->elapsed_ns = frame->interval_ns = NS_PER_S;
    frame->suspended_ns = 0;
    recorder->uptime_ns += NS_PER_S;
    for (size_t i = 0; i < FRAME_CLOCK_COUNT; i++)
        frame->clocks[i] = (struct clock_pair){recorder->uptime_ns, recorder->uptime_ns, 0};
    frame->clocks[FRAME_CLOCK_WALL].value_ns += recorder->boot_wall_ns;
    struct strbuf plain = {0};
    struct frame_mark mark = frame_mark_of(frame, causes);
    if (!chunk_encode_frame(frame, causes, &plain, NULL) ||
        folder_appender_add(&recorder->appender, &plain, &mark, NULL) != 0)
        abort();
    strbuf_free(&plain);
}

void folders_add_plain(struct test_recorder *recorder, size_t count)
{
    while (count-- > 0) {
        struct frame *frame = frames_begin(1, "page-faults");
        frames_task(frame, 10, "app", NS_PER_S / 2, COUNTS(recorder->seq + 1));
        folders_add(recorder, frame, 0);
        frame_release(frame);
    }
}

void folders_stop(struct test_recorder *recorder)
{
    if (folder_appender_finish(&recorder->appender) != 0)
        abort();
}

static union key random_key(uint64_t *state, const struct key_layout *layout, struct key_room *room)
{
    static const char *const texts[] = {"sda", "eth0", "/system.slice", "\033"};
    size_t count = key_member_count(layout);
    for (size_t i = 0; i < count; i++) {
        int32_t choice = (int32_t)frames_random_below(state, ARRAY_COUNT(texts));
        room->tasks[i] =
            (struct task_key){(uint64_t)choice + 5000, choice + 5000, choice + 5000, texts[choice]};
        room->members[i] = layout->members[i].type == KEY_TYPE_TEXT ? KEY_TEXT(texts[choice])
                           : layout->members[i].type == KEY_TYPE_TASK
                               ? (union key){.task = &room->tasks[i]}
                               : (union key){.number = choice % 2};
    }
    return count == 1 ? room->members[0] : (union key){.members = room->members};
}

static void add_random_row(uint64_t *state, struct frame *frame, enum row_kind_id kind)
{
    struct key_room room;
    struct row *row =
        &frame_add_row(frame, kind, random_key(state, &row_kind_table[kind].key, &room))->row;
    FIELD_FOREACH (id, fields_common(row_kind_fields(kind), frame->fields)) {
        enum field_kind shape = field_table[id].kind;
        uint64_t values[FIELD_PART_LIMIT] = {frames_random_below(state, 100000)};
        if (shape != FIELD_TEXT)
            row_set(frame, row, id,
                    (struct cell){shape < FIELD_HISTOGRAM ? values[0] : 0, QUALITY_EXACT});
        if (shape == FIELD_BREAKDOWN)
            row_add_entry(frame, row, id, random_key(state, &field_table[id].key, &room), values);
    }
}

struct frame *folders_random_frame(uint64_t *state, uint64_t seq)
{
    struct frame *frame = frames_random(state, seq);
    for (enum row_kind_id kind = ROWS_OF_CPUS + 1; row_kind_exists(kind); kind++) {
        for (uint64_t left = frames_random_below(state, 3); left > 0; left--)
            add_random_row(state, frame, kind);
        keyed_rows_sort(frame, kind);
    }
    return frame;
}

void folders_read(struct recording_reader *reader, struct replayed *replayed)
{
    struct frame *frame;
    for (enum recording_status status;
         (status = recording_next(reader, &frame, &replayed->error)) != RECORDING_END;) {
        replayed->damage_count += status == RECORDING_DAMAGE;
        if (frame)
            vec_push(&replayed->frames, frame);
    }
}

struct replayed folders_replay(const char *path, struct span span)
{
    struct replayed replayed = {0};
    struct recording_reader *reader = recording_open_span(path, &span, &replayed.error);
    if (!reader)
        return replayed;
    replayed.opened = true;
    if (recording_remark(reader))
        snprintf(replayed.remark, sizeof replayed.remark, "%s", recording_remark(reader));
    folders_read(reader, &replayed);
    recording_close(reader);
    return replayed;
}

void folders_forget(struct replayed *replayed)
{
    VEC_FOREACH (frame, &replayed->frames)
        frame_release(*frame);
    vec_free(&replayed->frames);
    *replayed = (struct replayed){0};
}
