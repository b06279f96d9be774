#include "store/counts_model.h"

#include "base/cpulist.h"
#include "base/hash.h"
#include "store/codec.h"
#include "store/codec_rows.h"

#define SUM_ROWS 3 /* total, idle, unattributed */

/* Recordings store the values of these two. */
enum shape {
    SHAPE_HISTOGRAM = NUMBER_STYLE_COUNT, /* those below are a number of that style */
    SHAPE_BREAKDOWN,
};

enum member_shape {
    MEMBER_NUMBER,
    MEMBER_TEXT,
    MEMBER_TASK,
};

enum field_column {
    COLUMN_MARK = COLUMN_LAYOUT + 1,
    COLUMN_VALUE, /* or the length of a list */
    COLUMN_FIRST_BUCKET,
    COLUMN_BUCKET,
    COLUMN_MEMBERS = COLUMN_BUCKET + 1,
    COLUMNS_OF_MEMBER = 4,
    MEMBER_LIMIT = 8,
    COLUMN_PARTS = COLUMN_MEMBERS + COLUMNS_OF_MEMBER * MEMBER_LIMIT,
    PART_LIMIT = 32,
};

static void add_other_rows(struct transcoder *model, size_t count)
{
    while (count-- > 0)
        transcoder_add_row(model, transcoder_other(model, model->rows.count + 1));
}

static void pass_tasks(struct transcoder *model)
{
    /* After the pid: tid, ppid, uid, folded tasks, threads, birth, end, bits. */
    static const enum number_style styles[] = {NUMBER_PLAIN, NUMBER_LEVEL, NUMBER_PLAIN,
                                               NUMBER_PLAIN, NUMBER_PLAIN, NUMBER_LEVEL,
                                               NUMBER_LEVEL, NUMBER_PLAIN};
    static const size_t text_count = 8;
    uint64_t left = transcode_of_row(model, transcoder_other(model, 0), 1, NUMBER_LEVEL), id = 0,
             pid = 0;
    for (left = wire_check(model->in, left, CODEC_TASK_LIMIT);
         left > 0 && transcoder_is_sound(model); left--) {
        struct subject *task = transcode_task_id(model, 2, id, &id);
        size_t column = 4;
        id = task->id;
        transcoder_add_row(model, task);
        transcode_of_row(model, task, column++, NUMBER_PLAIN);
        pid = transcoder_write(model, &pid,
                               transcoder_code(model, column, NUMBER_LEVEL,
                                               transcoder_memory(model, task, column), NULL,
                                               transcoder_read(model, &pid)));
        column++;
        for (size_t i = 0; i < ARRAY_COUNT(styles); i++)
            transcode_of_row(model, task, column++, styles[i]);
        for (size_t i = 0; i < text_count; i++, column++)
            transcode_text(model, column, transcoder_memory(model, task, column));
    }
}

static void pass_row_counts(struct transcoder *model, struct subject *row)
{
    model->group = SECTION_COUNTS;
    for (size_t cell = 0; cell <= model->event_count; cell++) {
        if (transcode_of_row(model, row, 2 * cell + 1, NUMBER_PLAIN) < QUALITY_NOT_COUNTED)
            transcode_of_row(model, row, 2 * cell + 2, NUMBER_AMOUNT);
    }
}

static void pass_counts(struct transcoder *model)
{
    for (size_t i = 0; i < model->rows.count && transcoder_is_sound(model); i++)
        pass_row_counts(model, model->rows.items[i]);
}

struct field_shape {
    uint64_t shape, row_count, part_count, member_count, members[MEMBER_LIMIT];
};

_Static_assert(KEY_MEMBER_LIMIT <= MEMBER_LIMIT && FIELD_PART_LIMIT <= PART_LIMIT,
               "a breakdown has more columns than a chunk can hold");

static void describe_key(struct field_shape *shape, const struct key_layout *key)
{
    shape->member_count = key_member_count(key);
    for (size_t i = 0; i < shape->member_count; i++) {
        enum key_type type = key->members[i].type;
        shape->members[i] = type == KEY_TYPE_TEXT   ? MEMBER_TEXT
                            : type == KEY_TYPE_TASK ? MEMBER_TASK
                                                    : MEMBER_NUMBER;
    }
}

/* `row_count` is 0 for no values, 1 for the machine's, and 2 for one in every row. */
static struct field_shape shape_of(enum field_id id)
{
    const struct field *field = &field_table[id];
    struct field_shape shape = {
        .shape = field->kind == FIELD_HISTOGRAM   ? SHAPE_HISTOGRAM
                 : field->kind == FIELD_BREAKDOWN ? SHAPE_BREAKDOWN
                 : field->kind == FIELD_GAUGE     ? NUMBER_LEVEL
                                                  : NUMBER_AMOUNT,
        .row_count = field->owner == OWNER_ROW       ? 0
                     : field->owner == OWNER_MACHINE ? 1
                                                     : 2,
        .part_count = field_part_count(id),
    };
    describe_key(&shape, &field->key);
    return shape;
}

static void code_shape(struct transcoder *model, uint64_t after, struct field_shape *shape)
{
    shape->shape = transcoder_code_layout(model, after, shape->shape, SHAPE_BREAKDOWN);
    shape->row_count = transcoder_code_layout(model, after + 1, shape->row_count, 2);
    if (shape->shape != SHAPE_BREAKDOWN)
        return;
    shape->part_count = transcoder_code_layout(model, after + 2, shape->part_count, PART_LIMIT);
    shape->member_count =
        transcoder_code_layout(model, after + 3, shape->member_count, MEMBER_LIMIT);
    for (size_t i = 0; i < shape->member_count; i++)
        shape->members[i] =
            transcoder_code_layout(model, after + 4 + i, shape->members[i], MEMBER_TASK);
    if (!shape->member_count)
        wire_refuse(model->in, "a key is empty");
}

static void pass_histogram(struct transcoder *model, struct subject *row)
{
    transcode_of_row(model, row, COLUMN_FIRST_BUCKET, NUMBER_LEVEL);
    uint64_t count = transcode_of_row(model, row, COLUMN_VALUE, NUMBER_LEVEL);
    struct memory neighbour = {0};
    for (count = wire_check(model->in, count, HISTOGRAM_BUCKETS); count > 0; count--)
        transcode_number(model, COLUMN_BUCKET, NUMBER_PLAIN, &neighbour, NULL);
}

/* Returns a number that tells it from other members. */
static uint64_t pass_member(struct transcoder *model, enum member_shape shape, size_t column,
                            uint64_t after)
{
    if (shape == MEMBER_NUMBER)
        return transcode_number(model, column, NUMBER_PLAIN,
                                transcoder_recall(model, after, column), NULL);
    if (shape == MEMBER_TEXT)
        return transcode_text(model, column, transcoder_recall(model, after, column));
    uint64_t id = transcode_task_id(model, column, after, NULL)->id;
    if (id) {
        transcode_number(model, column + 2, NUMBER_LEVEL, transcoder_recall(model, id, column + 2),
                         NULL);
        transcode_number(model, column + 2, NUMBER_LEVEL, transcoder_recall(model, ~id, column + 2),
                         NULL);
    }
    return hash_mix(id, transcode_text(model, column + 3,
                                       transcoder_recall(model, id ? id : after, column + 3)));
}

/* Returns a hash of it. A key is predicted to follow what it followed the last time. */
static uint64_t pass_key(struct transcoder *model, const struct field_shape *shape, uint64_t after)
{
    uint64_t key = 0;
    for (size_t i = 0; i < shape->member_count; i++)
        key = hash_mix(key,
                       pass_member(model, (enum member_shape)shape->members[i],
                                   COLUMN_MEMBERS + i * COLUMNS_OF_MEMBER, hash_mix(after, key)));
    return key;
}

static void pass_breakdown(struct transcoder *model, struct subject *row,
                           const struct field_shape *shape)
{
    uint64_t left = transcode_of_row(model, row, COLUMN_VALUE, NUMBER_PLAIN), key = 0;
    for (left = wire_check(model->in, left, CODEC_BREAKDOWN_LIMIT);
         left > 0 && transcoder_is_sound(model); left--) {
        key = pass_key(model, shape, key);
        for (size_t column = COLUMN_PARTS; column < COLUMN_PARTS + shape->part_count; column++)
            transcode_number(model, column, NUMBER_AMOUNT,
                             transcoder_recall(model, hash_mix(key, row->id), column), row);
    }
}

static void pass_value(struct transcoder *model, struct subject *row,
                       const struct field_shape *shape)
{
    uint64_t mark = transcode_of_row(model, row, COLUMN_MARK, NUMBER_PLAIN);
    if (mark == 0 || mark > QUALITY_NOT_COUNTED)
        return;
    if (shape->shape == SHAPE_HISTOGRAM)
        pass_histogram(model, row);
    else if (shape->shape == SHAPE_BREAKDOWN)
        pass_breakdown(model, row, shape);
    else
        transcode_of_row(model, row, COLUMN_VALUE, (enum number_style)shape->shape);
}

/* Returns the field's number. `after` is as for transcoder_code_layout. */
static uint64_t pass_field(struct transcoder *model, uint64_t after, bool of_kind)
{
    uint64_t number = wire_check(model->in, transcoder_read(model, NULL), FIELD_COUNT - 1);
    number = transcoder_write(model, NULL,
                              transcoder_code_layout(model, after, number, CODEC_FIELD_LIMIT - 1));
    model->group = GROUP_OF_FIELDS + number;
    struct field_shape shape = model->packs ? shape_of(number) : (struct field_shape){0};
    code_shape(model, 0, &shape);
    if (!of_kind)
        transcoder_write(
            model, NULL,
            transcoder_code_layout(model, UINT64_MAX, transcoder_read(model, NULL), UINT64_MAX));
    if (!of_kind && shape.row_count == 1)
        pass_value(model, transcoder_other(model, 0), &shape);
    for (size_t i = 0;
         (of_kind || shape.row_count == 2) && i < model->rows.count && transcoder_is_sound(model);
         i++)
        pass_value(model, model->rows.items[i], &shape);
    return number;
}

static void pass_keys(struct transcoder *model, uint64_t kind, const struct field_shape *shape)
{
    uint64_t left = transcode_number(model, COLUMN_VALUE, NUMBER_LEVEL,
                                     transcoder_recall(model, kind, COLUMN_VALUE), NULL);
    uint64_t key = kind;
    model->rows.count = 0;
    for (left = wire_check(model->in, left, CODEC_ROW_LIMIT);
         left > 0 && transcoder_is_sound(model); left--) {
        model->group = SECTION_ROWS;
        key = hash_mix(kind, pass_key(model, shape, key));
        struct subject *row = transcoder_keyed(model, key);
        transcoder_add_row(model, row);
        transcode_of_row(model, row, COLUMN_MARK, NUMBER_PLAIN);
        if (shape->part_count)
            pass_row_counts(model, row);
    }
}

/* `context` is the shape of the kind's key, whose `part_count` says whether its rows have counts.
 */
static uint64_t pass_rows_section(struct transcoder *model, uint64_t tag, uint64_t previous,
                                  const void *context)
{
    uint64_t identity = tag;
    model->group = SECTION_ROWS;
    if (tag == ROWS_KEYS)
        pass_keys(model, previous, context);
    else if (tag == ROWS_FIELD)
        identity = GROUP_OF_FIELDS + pass_field(model, previous, true);
    transcode_remainder(model, ~(uint64_t)SECTION_FIELD);
    return hash_mix(previous, identity);
}

/* Returns a number for the kind. */
static uint64_t pass_rows(struct transcoder *model, uint64_t after)
{
    uint64_t text =
        transcode_text(model, COLUMN_BUCKET, transcoder_recall(model, after, COLUMN_BUCKET));
    uint64_t identity = hash_mix(SECTION_ROWS, text);
    struct field_shape shape = {.shape = SHAPE_BREAKDOWN};
    if (model->packs) {
        const struct row_kind *kind =
            &row_kind_table[codec_find_kind(model->texts.items[text - 1])];
        shape.part_count = kind->has_counts;
        describe_key(&shape, &kind->key);
    }
    code_shape(model, identity, &shape);
    transcode_sections(model, identity, pass_rows_section, &shape);
    return identity;
}

static uint64_t pass_section(struct transcoder *model, uint64_t tag, uint64_t previous,
                             const void *context)
{
    (void)context;
    uint64_t identity = tag;
    model->group = tag < GROUP_OF_FIELDS ? tag : GROUP_OF_LAYOUT;
    if (tag == SECTION_ROWS)
        identity = pass_rows(model, previous);
    else if (tag == SECTION_TASKS)
        pass_tasks(model);
    else if (tag == SECTION_COUNTS)
        pass_counts(model);
    else if (tag == SECTION_FIELD)
        identity = GROUP_OF_FIELDS + pass_field(model, previous, false);
    uint64_t first = transcode_remainder(model, tag == SECTION_FIELD ? ~tag : ~identity);
    if (tag == SECTION_COLUMNS)
        model->event_count = wire_check(model->in, first, FRAME_EVENT_LIMIT);
    else if (tag == SECTION_CPUS && model->rows.count == SUM_ROWS)
        add_other_rows(model, wire_check(model->in, first, CPULIST_LIMIT));
    return identity;
}

static void pass_frame(struct transcoder *model, struct range_coder coder, struct wire_in *in,
                       struct wire_out *out)
{
    model->coder = coder;
    model->packs = coder.out != NULL;
    model->in = in;
    model->out = out;
    model->rows.count = 0;
    transcoder_other(model, 0)->echoes.count = 0;
    add_other_rows(model, SUM_ROWS);
    transcode_sections(model, 0, pass_section, NULL);
}

void counts_model_pack(struct transcoder *model, struct wire_in *counts, struct strbuf *coded,
                       struct wire_out *rest)
{
    struct arena texts = {0};
    counts->arena = &texts;
    pass_frame(model, range_encoder(coded), counts, rest);
    range_finish(&model->coder);
    counts->arena = NULL;
    arena_free(&texts);
}

void counts_model_unpack(struct transcoder *model, const void *coded, size_t coded_size,
                         struct wire_in *rest, struct wire_out *counts)
{
    pass_frame(model, range_decoder(coded, coded_size), rest, counts);
}
