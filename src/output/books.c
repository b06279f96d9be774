#include "output/books.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/mem.h"

static const struct base_unit {
    const char *unit;
    enum measure measure;
    double factor;
} base_units[] = {
    {"ns", MEASURE_SECONDS, 1e-9},   {"us", MEASURE_SECONDS, 1e-6},  {"ms", MEASURE_SECONDS, 1e-3},
    {"msec", MEASURE_SECONDS, 1e-3}, {"Joules", MEASURE_JOULES, 1},  {"Bytes", MEASURE_BYTES, 1},
    {"KiB", MEASURE_BYTES, 0x1p10},  {"MiB", MEASURE_BYTES, 0x1p20}, {"MB", MEASURE_BYTES, 1e6},
};

/* One frame on its way into the books. */
struct posting {
    struct books *books;
    const struct frame *frame;
    struct {
        size_t quantity; /* 0 where there is no room for the event */
        double factor;
    } events[FRAME_EVENT_LIMIT];
    struct strbuf labels;
};

void books_append_label(struct strbuf *labels, const char *key, const char *value)
{
    struct strbuf inert = {0};
    text_append_inert(&inert, value);
    strbuf_printf(labels, "%s%s=\"", labels->length ? "," : "", key);
    for (const char *at = strbuf_text(&inert); *at; at++) {
        if (*at == '"' || *at == '\\')
            strbuf_putc(labels, '\\');
        strbuf_putc(labels, *at);
    }
    strbuf_putc(labels, '"');
    strbuf_free(&inert);
}

static struct base_unit base_unit_of(const struct frame_event *event)
{
    for (size_t i = 0; event->unit && !event->level && i < ARRAY_COUNT(base_units); i++)
        if (strcasecmp(event->unit, base_units[i].unit) == 0)
            return base_units[i];
    return (struct base_unit){NULL, event->level ? MEASURE_LEVEL : MEASURE_EVENTS, 1};
}

static void match_event(struct posting *posting, size_t index)
{
    struct books *books = posting->books;
    const struct frame_event *event = &posting->frame->events[index];
    struct base_unit base = base_unit_of(event);
    strbuf_clear(&posting->labels);
    books_append_label(&posting->labels, "event", event->name);
    if (event->unit && !base.unit)
        books_append_label(&posting->labels, "unit", event->unit);
    size_t place = 1;
    while (place < books->quantities.count &&
           strcmp(books->quantities.items[place].labels, posting->labels.bytes) != 0)
        place++;
    if (place > FRAME_EVENT_LIMIT)
        return;
    if (place == books->quantities.count)
        vec_push(&books->quantities,
                 (struct quantity){.measure = base.measure,
                                   .labels = mem_strdup(posting->labels.bytes)});
    books->quantities.items[place].quality = posting->frame->total.counts[index].quality;
    posting->events[index].quantity = place;
    posting->events[index].factor = base.factor;
}

static void post_amount(struct books *books, struct account *account, size_t place,
                        struct value value, double factor)
{
    struct quantity *quantity = &books->quantities.items[place];
    while (account->amounts.count <= place)
        vec_push(&account->amounts, NAN);
    double *amount = &account->amounts.items[place];
    if (quantity->measure == MEASURE_LEVEL)
        *amount = NAN;
    if (!value_is_known(value))
        return;
    *amount = (isnan(*amount) ? 0 : *amount) + value.number * factor;
    quantity->quality = quality_worse(quantity->quality, value.quality);
}

/*
 * Adds the row to the account of posting->labels, unless that is a new group and there is no room.
 * Names that are alike once made safe share an account: a repeated series spoils the whole file.
 */
static bool post_row(struct posting *posting, const struct table_row *row, size_t group_limit)
{
    struct books *books = posting->books;
    const char *labels = strbuf_text(&posting->labels);
    uint64_t key = hash_text(0, labels);
    struct map_entry *entry = map_find(&books->account_of_labels, key);
    if (!entry) {
        bool is_group = row->kind == ROW_TASKS;
        if (is_group && books->group_count >= group_limit)
            return false;
        books->group_count += is_group;
        entry = map_insert(&books->account_of_labels, key, NULL);
        entry->number = books->accounts.count;
        enum scope scope = row->kind == ROW_TOTAL ? SCOPE_TOTAL : row->cpu ? SCOPE_CPU : SCOPE_TASK;
        vec_push(
            &books->accounts,
            (struct account){.scope = scope, .is_group = is_group, .labels = mem_strdup(labels)});
    }
    struct account *account = &books->accounts.items[entry->number];
    account->active_ns = books->measured_ns;
    post_amount(books, account, 0, value_of_cell(row->row.cpu_ns), 1e-9);
    for (size_t i = 0; i < posting->frame->event_count; i++)
        if (posting->events[i].quantity)
            post_amount(books, account, posting->events[i].quantity,
                        value_total(posting->frame, &row->row, i), posting->events[i].factor);
    return true;
}

static void post_as(struct posting *posting, const struct table_row *row, enum row_kind kind)
{
    struct table_row renamed = *row;
    renamed.kind = kind;
    strbuf_clear(&posting->labels);
    if (row->cpu)
        strbuf_printf(&posting->labels, "cpu=\"%d\"", row->cpu->cpu);
    else if (kind != ROW_TOTAL)
        books_append_label(&posting->labels, "row", row_kind_word(kind));
    post_row(posting, &renamed, 0);
}

static void post_tasks(struct posting *posting, const struct view *given)
{
    bool kept = given->group_by == GROUP_BY_CGROUP || given->group_by == GROUP_BY_USER;
    struct view view = {.group_by = kept ? given->group_by : GROUP_BY_NAME,
                        .filter = given->filter};
    struct table table;
    table_build(&table, posting->frame, &view);
    post_as(posting, &table.total, ROW_TOTAL);
    post_as(posting, &table.idle, ROW_IDLE);
    post_as(posting, &table.unattributed, ROW_UNATTRIBUTED);
    if (table.others.member_count)
        post_as(posting, &table.others, ROW_OTHERS);
    VEC_FOREACH (row, &table.rows) {
        strbuf_clear(&posting->labels);
        books_append_label(&posting->labels, "row", row_kind_word(ROW_TASKS));
        books_append_label(&posting->labels, group_by_word(view.group_by),
                           view.group_by == GROUP_BY_CGROUP && row->cgroup ? row->cgroup
                                                                           : row->name);
        if (!post_row(posting, row, given->top ? given->top : BOOKS_GROUP_LIMIT))
            post_as(posting, row, ROW_OTHERS);
    }
    table_free(&table);
}

static void free_account(struct account *account)
{
    free(account->labels);
    vec_free(&account->amounts);
}

static void forget_quiet_groups(struct books *books)
{
    size_t kept = 0;
    map_clear(&books->account_of_labels);
    VEC_FOREACH (account, &books->accounts) {
        if (account->is_group && books->measured_ns - account->active_ns >= 2 * BOOKS_QUIET_NS) {
            free_account(account);
            books->group_count--;
            continue;
        }
        map_insert(&books->account_of_labels, hash_text(0, account->labels), NULL)->number = kept;
        books->accounts.items[kept++] = *account;
    }
    books->accounts.count = kept;
}

void books_add(struct books *books, const struct frame *frame, const struct view *view)
{
    forget_quiet_groups(books);
    books->measured_ns = u64_sum(books->measured_ns, frame->elapsed_ns);
    if (books->quantities.count == 0)
        vec_push(&books->quantities,
                 (struct quantity){.measure = MEASURE_CPU_TIME, .labels = mem_strdup("")});
    VEC_FOREACH (quantity, &books->quantities)
        quantity->quality = QUALITY_NOT_COUNTED;
    books->quantities.items[0].quality = frame->total.cpu_ns.quality;

    struct posting posting = {.books = books, .frame = frame};
    for (size_t i = 0; i < frame->event_count; i++)
        match_event(&posting, i);
    VEC_FOREACH (cpu, &frame->cpus) {
        struct table_row row = table_row_of_cpu(cpu);
        post_as(&posting, &row, ROW_CPU);
    }
    post_tasks(&posting, view);
    strbuf_free(&posting.labels);
}

void books_free(struct books *books)
{
    VEC_FOREACH (quantity, &books->quantities)
        free(quantity->labels);
    VEC_FOREACH (account, &books->accounts)
        free_account(account);
    vec_free(&books->quantities);
    vec_free(&books->accounts);
    map_free(&books->account_of_labels);
}
