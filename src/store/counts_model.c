/*
 * Each pass_ function moves one thing from the plain bytes to the coder, or back, and returns it.
 * So the layout of the counts is written down once for both directions.
 */
#include "store/counts_model.h"

#include "base/cpulist.h"
#include "base/hash.h"
#include "base/mem.h"
#include "store/codec.h"
#include "store/packer.h"
#include "store/predictor.h"
#include "store/section.h"

#define FULL_BYTES ((size_t)12 << 20)
#define FULL_NUMBERS 1500000
#define LIMIT_BYTES ((size_t)512 << 20)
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

/* A group is a section, or one field's. It has a column for each number of a row. */
enum {
    GROUP_OF_LAYOUT = 0,
    GROUP_OF_FIELDS = 16, /* plus the field's number */
    GROUP_LIMIT = GROUP_OF_FIELDS + CODEC_FIELD_LIMIT,
};

enum field_column {
    COLUMN_LAYOUT,
    COLUMN_MARK,
    COLUMN_VALUE, /* or the length of a list */
    COLUMN_FIRST_BUCKET,
    COLUMN_BUCKET,
    COLUMN_MEMBERS = COLUMN_BUCKET + 1,
    COLUMNS_OF_MEMBER = 4,
    MEMBER_LIMIT = 8,
    COLUMN_PARTS = COLUMN_MEMBERS + COLUMNS_OF_MEMBER * MEMBER_LIMIT,
    PART_LIMIT = 32,
};

/* A task, a CPU or a sum, through all frames. */
struct subject {
    uint64_t id;
    VEC(struct memory) memories; /* by the columns' places */
    struct echoes echoes;
};

struct model_column {
    struct predictor predictor;
    size_t place; /* among a subject's memories, plus one; 0 until one needs it */
};

struct counts_model {
    VEC(struct model_column *) groups[GROUP_LIMIT];
    size_t place_count;
    VEC(struct subject *) tasks, others;
    struct map task_index;
    VEC(const char *) texts;
    struct map text_index;
    struct map recalled; /* memories by a hash of what they follow */
    struct arena arena;
    size_t memory_count, number_count;

    /* Of the frame that is being passed. */
    struct range_coder coder;
    bool packs;
    struct wire_in *in;   /* the section if it packs, else the rest */
    struct wire_out *out; /* the reverse */
    VEC(struct subject *) rows;
    size_t event_count, group;
};

struct counts_model *counts_model_create(void)
{
    return mem_zeroed(1, sizeof(struct counts_model));
}

void counts_model_destroy(struct counts_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < GROUP_LIMIT; i++)
        vec_free(&model->groups[i]);
    VEC_FOREACH (subject, &model->tasks)
        vec_free(&(*subject)->memories);
    VEC_FOREACH (subject, &model->others)
        vec_free(&(*subject)->memories);
    vec_free(&model->tasks);
    vec_free(&model->others);
    vec_free(&model->texts);
    vec_free(&model->rows);
    map_free(&model->task_index);
    map_free(&model->text_index);
    map_free(&model->recalled);
    arena_free(&model->arena);
    free(model);
}

static size_t bytes_held(const struct counts_model *model)
{
    return model->arena.total_bytes + model->memory_count * sizeof(struct memory) +
           model->recalled.capacity * sizeof(struct map_entry);
}

bool counts_model_is_full(const struct counts_model *model)
{
    return bytes_held(model) > FULL_BYTES || model->number_count > FULL_NUMBERS;
}

/* A few coded bytes can stand for any number of plain ones, so every loop asks this. */
static bool is_sound(struct counts_model *model)
{
    if (model->out->bytes.length > PACKER_PART_LIMIT || bytes_held(model) > LIMIT_BYTES)
        wire_refuse(model->in, "too much data");
    return !model->in->fault;
}

static void *make_zeroed(struct counts_model *model, size_t size)
{
    return memset(arena_alloc(&model->arena, size), 0, size);
}

static struct model_column *column_at(struct counts_model *model, size_t number)
{
    __typeof__(model->groups[0]) *columns = &model->groups[model->group];
    vec_extend_zeroed(columns, number + 1);
    if (!columns->items[number])
        columns->items[number] = make_zeroed(model, sizeof(struct model_column));
    return columns->items[number];
}

static struct memory *memory_of(struct counts_model *model, struct subject *row, size_t number)
{
    struct model_column *column = column_at(model, number);
    if (!column->place)
        column->place = ++model->place_count;
    if (column->place > row->memories.count) {
        model->memory_count += model->place_count - row->memories.count;
        vec_extend_zeroed(&row->memories, model->place_count);
    }
    return &row->memories.items[column->place - 1];
}

static struct memory *recall(struct counts_model *model, uint64_t after, size_t column)
{
    struct map_entry *entry =
        map_insert(&model->recalled, hash_mix(after, model->group << 16 | column), NULL);
    if (!entry->pointer)
        entry->pointer = make_zeroed(model, sizeof(struct memory));
    return entry->pointer;
}

static uint64_t code(struct counts_model *model, size_t column, enum number_style style,
                     struct memory *memory, struct subject *row, uint64_t value)
{
    model->number_count++;
    return predictor_code(&column_at(model, column)->predictor, &model->coder, style, memory,
                          row ? &row->echoes : NULL, value);
}

/* For a number that is not in the plain bytes. `after` tells it from the others. */
static uint64_t code_layout(struct counts_model *model, uint64_t after, uint64_t value,
                            uint64_t limit)
{
    struct memory *memory = recall(model, after, COLUMN_LAYOUT);
    return wire_check(model->in, code(model, COLUMN_LAYOUT, NUMBER_PLAIN, memory, NULL, value),
                      limit);
}

static uint64_t read_plain(struct counts_model *model, const uint64_t *near)
{
    return !model->packs ? 0 : near ? wire_get_near(model->in, *near) : wire_get(model->in);
}

static uint64_t write_plain(struct counts_model *model, const uint64_t *near, uint64_t value)
{
    if (!model->packs && near)
        wire_put_near(model->out, value, *near);
    else if (!model->packs)
        wire_put(model->out, value);
    return value;
}

static uint64_t pass_number(struct counts_model *model, size_t column, enum number_style style,
                            struct memory *memory, struct subject *row)
{
    return write_plain(model, NULL,
                       code(model, column, style, memory, row, read_plain(model, NULL)));
}

static uint64_t pass_of_row(struct counts_model *model, struct subject *row, size_t column,
                            enum number_style style)
{
    return pass_number(model, column, style, memory_of(model, row, column), row);
}

/*
 * Codes which of `count` known things it is, from 1, or one more for a new one. That is coded as
 * the one number that stays the same for all new ones.
 */
static uint64_t code_choice(struct counts_model *model, size_t column, struct memory *memory,
                            size_t count, uint64_t choice)
{
    uint64_t coded =
        code(model, column, NUMBER_PLAIN, memory, NULL, choice > count ? 0 : choice + 1);
    choice = coded ? wire_check(model->in, coded - 1, count) : count + 1;
    memory->value = choice + 1;
    return choice;
}

static uint64_t find_text(struct counts_model *model, const char *text)
{
    if (!text)
        return 0;
    struct map_entry *entry = map_insert(&model->text_index, hash_text(0, text), NULL);
    if (!entry->number || strcmp(model->texts.items[entry->number - 1], text) != 0)
        entry->number = model->texts.count + 1;
    return entry->number;
}

static void add_text(struct counts_model *model, const char *text)
{
    size_t length = model->packs ? strlen(text) : wire_get_count(model->in, WIRE_TEXT_LIMIT);
    if (model->packs) {
        wire_put(model->out, length);
        strbuf_append(&model->out->bytes, text, length);
    } else {
        text = (const char *)model->in->at;
        model->in->at += length;
    }
    vec_push(&model->texts, arena_strndup(&model->arena, text, length));
}

/* Returns its number among all texts, or 0 for none. */
static uint64_t pass_text(struct counts_model *model, size_t column, struct memory *memory)
{
    const char *text = model->packs ? wire_get_text(model->in, WIRE_TEXT_LIMIT) : NULL;
    uint64_t number =
        code_choice(model, column, memory, model->texts.count, find_text(model, text));
    if (number > model->texts.count)
        add_text(model, text);
    if (!model->packs)
        wire_put_text(model->out, number ? model->texts.items[number - 1] : NULL, WIRE_TEXT_LIMIT);
    return number;
}

/* Takes two columns. A task is predicted to follow what it followed the last time. */
static struct subject *pass_task_id(struct counts_model *model, size_t column, uint64_t after,
                                    const uint64_t *near)
{
    uint64_t id = read_plain(model, near);
    const struct map_entry *known = model->packs ? map_find(&model->task_index, id) : NULL;
    uint64_t number = code_choice(model, column, recall(model, after, column), model->tasks.count,
                                  known ? known->number : model->tasks.count + 1);
    if (number == 0 || number > model->tasks.count) {
        struct subject *task = *vec_push(&model->tasks, make_zeroed(model, sizeof *task));
        task->id = code(model, column + 1, NUMBER_LEVEL, &(struct memory){0}, NULL, id);
        number = map_insert(&model->task_index, task->id, NULL)->number = model->tasks.count;
    }
    write_plain(model, near, model->tasks.items[number - 1]->id);
    return model->tasks.items[number - 1];
}

static void add_row(struct counts_model *model, struct subject *row)
{
    row->echoes.count = 0;
    vec_push(&model->rows, row);
}

/* The machine is 0. The sums and the CPUs follow, by their places. */
static struct subject *other_subject(struct counts_model *model, size_t number)
{
    while (model->others.count <= number) {
        struct subject *subject = *vec_push(&model->others, make_zeroed(model, sizeof *subject));
        subject->id = hash_mix(0, model->others.count);
    }
    return model->others.items[number];
}

static void add_other_rows(struct counts_model *model, size_t count)
{
    while (count-- > 0)
        add_row(model, other_subject(model, model->rows.count + 1));
}

static void pass_tasks(struct counts_model *model)
{
    /* After the pid: tid, ppid, uid, folded tasks, threads, birth, end, bits. */
    static const enum number_style styles[] = {NUMBER_PLAIN, NUMBER_LEVEL, NUMBER_PLAIN,
                                               NUMBER_PLAIN, NUMBER_PLAIN, NUMBER_LEVEL,
                                               NUMBER_LEVEL, NUMBER_PLAIN};
    static const size_t text_count = 8;
    uint64_t left = pass_of_row(model, other_subject(model, 0), 1, NUMBER_LEVEL), id = 0, pid = 0;
    for (left = wire_check(model->in, left, CODEC_TASK_LIMIT); left > 0 && is_sound(model);
         left--) {
        struct subject *task = pass_task_id(model, 2, id, &id);
        size_t column = 4;
        id = task->id;
        add_row(model, task);
        pass_of_row(model, task, column++, NUMBER_PLAIN);
        pid = write_plain(model, &pid,
                          code(model, column, NUMBER_LEVEL, memory_of(model, task, column), NULL,
                               read_plain(model, &pid)));
        column++;
        for (size_t i = 0; i < ARRAY_COUNT(styles); i++)
            pass_of_row(model, task, column++, styles[i]);
        for (size_t i = 0; i < text_count; i++, column++)
            pass_text(model, column, memory_of(model, task, column));
    }
}

static void pass_counts(struct counts_model *model)
{
    for (size_t i = 0; i < model->rows.count && is_sound(model); i++) {
        for (size_t cell = 0; cell <= model->event_count; cell++) {
            if (pass_of_row(model, model->rows.items[i], 2 * cell + 1, NUMBER_PLAIN) <
                QUALITY_NOT_COUNTED)
                pass_of_row(model, model->rows.items[i], 2 * cell + 2, NUMBER_AMOUNT);
        }
    }
}

struct field_shape {
    uint64_t shape, row_count, part_count, member_count, members[MEMBER_LIMIT];
};

_Static_assert(KEY_MEMBER_LIMIT <= MEMBER_LIMIT && FIELD_PART_LIMIT <= PART_LIMIT,
               "a breakdown has more columns than a chunk can hold");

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
        .member_count = key_member_count(&field->key),
    };
    for (size_t i = 0; i < shape.member_count; i++) {
        enum key_type type = field->key.members[i].type;
        shape.members[i] = type == KEY_TYPE_TEXT   ? MEMBER_TEXT
                           : type == KEY_TYPE_TASK ? MEMBER_TASK
                                                   : MEMBER_NUMBER;
    }
    return shape;
}

static void code_shape(struct counts_model *model, struct field_shape *shape)
{
    shape->shape = code_layout(model, 0, shape->shape, SHAPE_BREAKDOWN);
    shape->row_count = code_layout(model, 1, shape->row_count, 2);
    if (shape->shape != SHAPE_BREAKDOWN)
        return;
    shape->part_count = code_layout(model, 2, shape->part_count, PART_LIMIT);
    shape->member_count = code_layout(model, 3, shape->member_count, MEMBER_LIMIT);
    for (size_t i = 0; i < shape->member_count; i++)
        shape->members[i] = code_layout(model, 4 + i, shape->members[i], MEMBER_TASK);
    if (!shape->member_count)
        wire_refuse(model->in, "a key is empty");
}

static void pass_histogram(struct counts_model *model, struct subject *row)
{
    pass_of_row(model, row, COLUMN_FIRST_BUCKET, NUMBER_LEVEL);
    uint64_t count = pass_of_row(model, row, COLUMN_VALUE, NUMBER_LEVEL);
    struct memory neighbour = {0};
    for (count = wire_check(model->in, count, HISTOGRAM_BUCKETS); count > 0; count--)
        pass_number(model, COLUMN_BUCKET, NUMBER_PLAIN, &neighbour, NULL);
}

/* Returns a number that tells it from other members. */
static uint64_t pass_member(struct counts_model *model, enum member_shape shape, size_t column,
                            uint64_t after)
{
    if (shape == MEMBER_NUMBER)
        return pass_number(model, column, NUMBER_PLAIN, recall(model, after, column), NULL);
    if (shape == MEMBER_TEXT)
        return pass_text(model, column, recall(model, after, column));
    uint64_t id = pass_task_id(model, column, after, NULL)->id;
    if (id) {
        pass_number(model, column + 2, NUMBER_LEVEL, recall(model, id, column + 2), NULL);
        pass_number(model, column + 2, NUMBER_LEVEL, recall(model, ~id, column + 2), NULL);
    }
    return hash_mix(id, pass_text(model, column + 3, recall(model, id ? id : after, column + 3)));
}

static void pass_breakdown(struct counts_model *model, struct subject *row,
                           const struct field_shape *shape)
{
    uint64_t left = pass_of_row(model, row, COLUMN_VALUE, NUMBER_PLAIN), last_key = 0;
    for (left = wire_check(model->in, left, CODEC_BREAKDOWN_LIMIT); left > 0 && is_sound(model);
         left--) {
        uint64_t key = 0;
        for (size_t i = 0; i < shape->member_count; i++)
            key = hash_mix(key, pass_member(model, (enum member_shape)shape->members[i],
                                            COLUMN_MEMBERS + i * COLUMNS_OF_MEMBER,
                                            hash_mix(last_key, key)));
        for (size_t column = COLUMN_PARTS; column < COLUMN_PARTS + shape->part_count; column++)
            pass_number(model, column, NUMBER_AMOUNT, recall(model, hash_mix(key, row->id), column),
                        row);
        last_key = key;
    }
}

static void pass_value(struct counts_model *model, struct subject *row,
                       const struct field_shape *shape)
{
    uint64_t mark = pass_of_row(model, row, COLUMN_MARK, NUMBER_PLAIN);
    if (mark == 0 || mark > QUALITY_NOT_COUNTED)
        return;
    if (shape->shape == SHAPE_HISTOGRAM)
        pass_histogram(model, row);
    else if (shape->shape == SHAPE_BREAKDOWN)
        pass_breakdown(model, row, shape);
    else
        pass_of_row(model, row, COLUMN_VALUE, (enum number_style)shape->shape);
}

/* Returns the field's number. `after` is as for code_layout. */
static uint64_t pass_field(struct counts_model *model, uint64_t after)
{
    uint64_t number = wire_check(model->in, read_plain(model, NULL), FIELD_COUNT - 1);
    number = write_plain(model, NULL, code_layout(model, after, number, CODEC_FIELD_LIMIT - 1));
    model->group = GROUP_OF_FIELDS + number;
    struct field_shape shape = model->packs ? shape_of(number) : (struct field_shape){0};
    code_shape(model, &shape);
    write_plain(model, NULL, code_layout(model, UINT64_MAX, read_plain(model, NULL), UINT64_MAX));
    if (shape.row_count == 1)
        pass_value(model, other_subject(model, 0), &shape);
    for (size_t i = 0; shape.row_count == 2 && i < model->rows.count && is_sound(model); i++)
        pass_value(model, model->rows.items[i], &shape);
    return number;
}

/* What is left of the section goes to the rest as it is. Returns the first number of that. */
static uint64_t pass_remainder(struct counts_model *model, uint64_t after)
{
    struct wire_in *in = model->in;
    model->group = GROUP_OF_LAYOUT;
    size_t available = (size_t)(in->end - in->at);
    size_t length = code_layout(model, after, available, available);
    struct wire_in first = {.at = in->at, .end = in->at + length};
    strbuf_append(&model->out->bytes, in->at, length);
    in->at += length;
    return wire_get(&first);
}

/* Returns a number for what it was, by which the next section is predicted. */
static uint64_t pass_section(struct counts_model *model, uint64_t tag, uint64_t previous)
{
    uint64_t identity = tag == SECTION_ROWS ? hash_mix(previous, tag) : tag;
    model->group = tag < GROUP_OF_FIELDS ? tag : GROUP_OF_LAYOUT;
    if (tag == SECTION_TASKS)
        pass_tasks(model);
    else if (tag == SECTION_COUNTS)
        pass_counts(model);
    else if (tag == SECTION_FIELD)
        identity = GROUP_OF_FIELDS + pass_field(model, previous);
    uint64_t first = pass_remainder(model, tag == SECTION_FIELD ? ~tag : ~identity);
    if (tag == SECTION_COLUMNS)
        model->event_count = wire_check(model->in, first, FRAME_EVENT_LIMIT);
    else if (tag == SECTION_CPUS && model->rows.count == SUM_ROWS)
        add_other_rows(model, wire_check(model->in, first, CPULIST_LIMIT));
    return identity;
}

static void start_frame(struct counts_model *model, struct range_coder coder)
{
    model->coder = coder;
    model->packs = coder.out != NULL;
    model->rows.count = 0;
    other_subject(model, 0)->echoes.count = 0;
    add_other_rows(model, SUM_ROWS);
}

/* 0 ends the frame. */
static uint64_t code_tag(struct counts_model *model, uint64_t previous, uint64_t tag)
{
    model->group = GROUP_OF_LAYOUT;
    return code(model, 1, NUMBER_PLAIN, recall(model, previous, 1), NULL, tag);
}

void counts_model_pack(struct counts_model *model, struct wire_in *counts, struct strbuf *coded,
                       struct wire_out *rest)
{
    struct arena texts = {0};
    struct wire_in section;
    uint64_t previous = 0;
    start_frame(model, range_encoder(coded));
    counts->arena = &texts;
    model->in = &section;
    model->out = rest;
    for (uint64_t tag; section_open(counts, &tag, &section); section_close(counts, &section))
        previous = pass_section(model, code_tag(model, previous, tag), previous);
    code_tag(model, previous, 0);
    range_finish(&model->coder);
    model->in = NULL;
    counts->arena = NULL;
    arena_free(&texts);
}

void counts_model_unpack(struct counts_model *model, const void *coded, size_t coded_size,
                         struct wire_in *rest, struct wire_out *counts)
{
    struct wire_out section = {0};
    start_frame(model, range_decoder(coded, coded_size));
    model->in = rest;
    model->out = &section;
    size_t section_count = 0;
    for (uint64_t tag, previous = 0; is_sound(model) && (tag = code_tag(model, previous, 0));) {
        previous = pass_section(model, tag, previous);
        section_put(counts, (unsigned)tag, &section);
        if (counts->bytes.length > PACKER_PART_LIMIT || ++section_count > 2 * (size_t)GROUP_LIMIT)
            wire_refuse(rest, "too much data");
    }
    model->out = NULL;
}
