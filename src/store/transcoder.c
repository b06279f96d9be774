#include "store/transcoder.h"

#include "base/hash.h"
#include "base/mem.h"
#include "store/packer.h"
#include "store/section.h"

#define FULL_BYTES ((size_t)12 << 20)
#define FULL_NUMBERS 1500000
#define LIMIT_BYTES ((size_t)512 << 20)

struct model_column {
    struct predictor predictor;
    size_t place; /* among a subject's memories, plus one; 0 until one needs it */
};

struct transcoder *transcoder_create(void)
{
    return mem_zeroed(1, sizeof(struct transcoder));
}

void transcoder_destroy(struct transcoder *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < GROUP_LIMIT; i++)
        vec_free(&model->groups[i]);
    VEC_FOREACH (subject, &model->tasks)
        vec_free(&(*subject)->memories);
    VEC_FOREACH (subject, &model->others)
        vec_free(&(*subject)->memories);
    MAP_FOREACH (entry, &model->keyed)
        vec_free(&((struct subject *)entry->pointer)->memories);
    map_free(&model->keyed);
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

static size_t bytes_held(const struct transcoder *model)
{
    return model->arena.total_bytes + model->memory_count * sizeof(struct memory) +
           model->recalled.capacity * sizeof(struct map_entry);
}

bool transcoder_is_full(const struct transcoder *model)
{
    return bytes_held(model) > FULL_BYTES || model->number_count > FULL_NUMBERS;
}

bool transcoder_is_sound(struct transcoder *model)
{
    if (model->out->bytes.length > PACKER_PART_LIMIT || bytes_held(model) > LIMIT_BYTES)
        wire_refuse(model->in, "too much data");
    return !model->in->fault;
}

static void *make_zeroed(struct transcoder *model, size_t size)
{
    return memset(arena_alloc(&model->arena, size), 0, size);
}

static struct model_column *column_at(struct transcoder *model, size_t number)
{
    __typeof__(model->groups[0]) *columns = &model->groups[model->group];
    vec_extend_zeroed(columns, number + 1);
    if (!columns->items[number])
        columns->items[number] = make_zeroed(model, sizeof(struct model_column));
    return columns->items[number];
}

struct memory *transcoder_memory(struct transcoder *model, struct subject *row, size_t number)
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

struct memory *transcoder_recall(struct transcoder *model, uint64_t after, size_t column)
{
    struct map_entry *entry =
        map_insert(&model->recalled, hash_mix(after, model->group << 16 | column), NULL);
    if (!entry->pointer)
        entry->pointer = make_zeroed(model, sizeof(struct memory));
    return entry->pointer;
}

uint64_t transcoder_code(struct transcoder *model, size_t column, enum number_style style,
                         struct memory *memory, struct subject *row, uint64_t value)
{
    model->number_count++;
    return predictor_code(&column_at(model, column)->predictor, &model->coder, style, memory,
                          row ? &row->echoes : NULL, value);
}

uint64_t transcoder_code_layout(struct transcoder *model, uint64_t after, uint64_t value,
                                uint64_t limit)
{
    struct memory *memory = transcoder_recall(model, after, COLUMN_LAYOUT);
    return wire_check(
        model->in, transcoder_code(model, COLUMN_LAYOUT, NUMBER_PLAIN, memory, NULL, value), limit);
}

uint64_t transcoder_read(struct transcoder *model, const uint64_t *near)
{
    return !model->packs ? 0 : near ? wire_get_near(model->in, *near) : wire_get(model->in);
}

uint64_t transcoder_write(struct transcoder *model, const uint64_t *near, uint64_t value)
{
    if (!model->packs && near)
        wire_put_near(model->out, value, *near);
    else if (!model->packs)
        wire_put(model->out, value);
    return value;
}

uint64_t transcode_number(struct transcoder *model, size_t column, enum number_style style,
                          struct memory *memory, struct subject *row)
{
    return transcoder_write(
        model, NULL,
        transcoder_code(model, column, style, memory, row, transcoder_read(model, NULL)));
}

uint64_t transcode_of_row(struct transcoder *model, struct subject *row, size_t column,
                          enum number_style style)
{
    return transcode_number(model, column, style, transcoder_memory(model, row, column), row);
}

/*
 * Codes which of `count` known things it is, from 1, or one more for a new one. That is coded as
 * the one number that stays the same for all new ones.
 */
static uint64_t code_choice(struct transcoder *model, size_t column, struct memory *memory,
                            size_t count, uint64_t choice)
{
    uint64_t coded =
        transcoder_code(model, column, NUMBER_PLAIN, memory, NULL, choice > count ? 0 : choice + 1);
    choice = coded ? wire_check(model->in, coded - 1, count) : count + 1;
    memory->value = choice + 1;
    return choice;
}

static uint64_t find_text(struct transcoder *model, const char *text)
{
    if (!text)
        return 0;
    struct map_entry *entry = map_insert(&model->text_index, hash_text(0, text), NULL);
    if (!entry->number || strcmp(model->texts.items[entry->number - 1], text) != 0)
        entry->number = model->texts.count + 1;
    return entry->number;
}

/* A decoder has no `text`, and takes it from the rest. */
static void add_text(struct transcoder *model, const char *text)
{
    size_t length = text ? strlen(text) : wire_get_count(model->in, WIRE_TEXT_LIMIT);
    if (text) {
        wire_put(model->out, length);
        strbuf_append(&model->out->bytes, text, length);
    } else {
        text = (const char *)model->in->at;
        model->in->at += length;
    }
    vec_push(&model->texts, arena_strndup(&model->arena, text, length));
}

uint64_t transcode_text(struct transcoder *model, size_t column, struct memory *memory)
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

struct subject *transcode_task_id(struct transcoder *model, size_t column, uint64_t after,
                                  const uint64_t *near)
{
    uint64_t id = transcoder_read(model, near);
    const struct map_entry *known = model->packs ? map_find(&model->task_index, id) : NULL;
    uint64_t number =
        code_choice(model, column, transcoder_recall(model, after, column), model->tasks.count,
                    known ? known->number : model->tasks.count + 1);
    if (number == 0 || number > model->tasks.count) {
        struct subject *task = *vec_push(&model->tasks, make_zeroed(model, sizeof *task));
        task->id = transcoder_code(model, column + 1, NUMBER_LEVEL, &(struct memory){0}, NULL, id);
        number = map_insert(&model->task_index, task->id, NULL)->number = model->tasks.count;
    }
    transcoder_write(model, near, model->tasks.items[number - 1]->id);
    return model->tasks.items[number - 1];
}

void transcoder_add_row(struct transcoder *model, struct subject *row)
{
    row->echoes.count = 0;
    vec_push(&model->rows, row);
}

struct subject *transcoder_other(struct transcoder *model, size_t number)
{
    while (model->others.count <= number) {
        struct subject *subject = *vec_push(&model->others, make_zeroed(model, sizeof *subject));
        subject->id = hash_mix(0, model->others.count);
    }
    return model->others.items[number];
}

struct subject *transcoder_keyed(struct transcoder *model, uint64_t key)
{
    struct map_entry *entry = map_insert(&model->keyed, key, NULL);
    if (!entry->pointer)
        entry->pointer = make_zeroed(model, sizeof(struct subject));
    struct subject *subject = entry->pointer;
    subject->id = key;
    return subject;
}

uint64_t transcode_remainder(struct transcoder *model, uint64_t after)
{
    struct wire_in *in = model->in;
    model->group = GROUP_OF_LAYOUT;
    size_t available = (size_t)(in->end - in->at);
    size_t length = transcoder_code_layout(model, after, available, available);
    struct wire_in first = {.at = in->at, .end = in->at + length};
    strbuf_append(&model->out->bytes, in->at, length);
    in->at += length;
    return wire_get(&first);
}

void transcode_sections(struct transcoder *model, uint64_t previous, section_passer *pass,
                        const void *context)
{
    struct wire_in *outer_in = model->in;
    struct wire_out *outer_out = model->out;
    for (size_t count = 0; transcoder_is_sound(model); count++) {
        struct wire_in in = {0};
        struct wire_out out = {0};
        uint64_t tag = 0; /* stands for the end */
        if (model->packs)
            section_open(outer_in, &tag, &in);
        model->group = GROUP_OF_LAYOUT;
        tag = transcoder_code(model, 1, NUMBER_PLAIN, transcoder_recall(model, previous, 1), NULL,
                              tag);
        if (!tag)
            return;
        if (model->packs)
            model->in = &in;
        else
            model->out = &out;
        previous = pass(model, tag, previous, context);
        model->in = outer_in;
        model->out = outer_out;
        if (model->packs)
            section_close(outer_in, &in);
        else
            section_put(outer_out, (unsigned)tag, &out);
        wire_check(outer_in, count, GROUP_LIMIT + ROW_KIND_LIMIT);
    }
}
