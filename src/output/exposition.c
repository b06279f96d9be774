#include "output/exposition.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/mem.h"

enum {
    APPLICANT_LIMIT = 4096,
};

static const struct family cpu_time = {.name = "busy_seconds_total",
                                       .help = "Time on a CPU, user and kernel"};
static const struct family events = {.name = "events_total", .help = "Events counted"};
static const struct family seconds = {.name = "event_seconds_total",
                                      .help = "Time counted by an event"};
static const struct family joules = {.name = "event_joules_total",
                                     .help = "Energy counted by an event"};
static const struct family bytes = {.name = "event_bytes_total",
                                    .help = "Data counted by an event"};
static const struct family level = {
    .name = "event_level", .help = "The last reading of a level event", .gauge = true};

static const struct base_unit {
    const char *unit;
    const struct family *family;
    double factor;
} base_units[] = {
    {"ns", &seconds, 1e-9},   {"us", &seconds, 1e-6},  {"ms", &seconds, 1e-3},
    {"msec", &seconds, 1e-3}, {"Joules", &joules, 1},  {"Bytes", &bytes, 1},
    {"KiB", &bytes, 0x1p10},  {"MiB", &bytes, 0x1p20}, {"MB", &bytes, 1e6},
};

/* A group gives way only to one that is this much busier, so that equals do not take turns. */
#define EVICTION_FACTOR 1.25

/* Where one number of a row goes. */
struct route {
    size_t quantity; /* 0 where there is no room for it */
    double factor;
    struct reading reading;
};

/* One frame on its way into the set. */
struct posting {
    struct exposition *set;
    const struct frame *frame;
    struct route events[FRAME_EVENT_LIMIT];
    VEC(struct route) fields;
    struct strbuf labels;
    size_t applicant_count;
};

void exposition_append_label(struct strbuf *labels, const char *key, const char *value)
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

static uint64_t family_key(struct family family)
{
    return hash_text(hash_text(0, family.name), family.only_of ? family.only_of : "");
}

static size_t find_family(struct exposition *set, struct family family)
{
    bool added;
    struct map_entry *entry = map_insert(&set->family_index, family_key(family), &added);
    if (added) {
        entry->number = set->families.count;
        family.name = arena_strdup(&set->arena, family.name);
        family.help = arena_strdup(&set->arena, family.help);
        vec_push(&set->families, family);
    }
    return entry->number;
}

/* Its place, or 0 for a new one without room. */
static size_t find_quantity(struct exposition *set, struct family family, const char *labels,
                            bool has_room)
{
    uint64_t key = hash_text(family_key(family), labels);
    const struct map_entry *entry = map_find(&set->quantity_index, key);
    if (entry)
        return entry->number;
    if (!has_room)
        return 0;
    size_t place = find_family(set, family);
    map_insert(&set->quantity_index, key, NULL)->number = set->quantities.count;
    vec_push(&set->quantities,
             (struct quantity){.family = place, .labels = arena_strdup(&set->arena, labels)});
    return set->quantities.count - 1;
}

static struct base_unit base_unit_of(const struct frame_event *event)
{
    for (size_t i = 0; event->unit && !event->level && i < ARRAY_COUNT(base_units); i++)
        if (strcasecmp(event->unit, base_units[i].unit) == 0)
            return base_units[i];
    return (struct base_unit){NULL, event->level ? &level : &events, 1};
}

static void route_event(struct posting *posting, size_t index)
{
    struct exposition *set = posting->set;
    const struct frame_event *event = &posting->frame->events[index];
    struct base_unit base = base_unit_of(event);
    strbuf_clear(&posting->labels);
    exposition_append_label(&posting->labels, "event", event->name);
    if (event->unit && !base.unit)
        exposition_append_label(&posting->labels, "unit", event->unit);
    size_t known = set->quantities.count;
    size_t place = find_quantity(set, *base.family, posting->labels.bytes,
                                 set->event_count < FRAME_EVENT_LIMIT);
    set->event_count += set->quantities.count - known;
    if (!place)
        return;
    set->quantities.items[place].has_quality = true;
    set->quantities.items[place].quality = posting->frame->total.counts[index].quality;
    posting->events[index] = (struct route){.quantity = place, .factor = base.factor};
}

/* A task goes by its name, as groups do: a series for each pid would never be used again. */
static void label_key(struct strbuf *labels, const struct key_layout *layout, union key key)
{
    strbuf_clear(labels);
    for (size_t i = 0; i < key_member_count(layout); i++) {
        const struct key_member *declared = &layout->members[i];
        union key member = key_member(layout, key, i);
        char digits[12] = "";
        if (declared->type == KEY_TYPE_NUMBER && member.number >= 0)
            snprintf(digits, sizeof digits, "%d", member.number);
        const char *value = declared->type == KEY_TYPE_NUMBER ? digits
                            : declared->type == KEY_TYPE_TEXT ? member.text
                            : declared->type == KEY_TYPE_TASK ? member.task->name
                            : member.number < 0               ? ""
                            : member.number                   ? "true"
                                                              : "false";
        if (!declared->no_label)
            exposition_append_label(labels, declared->name, value);
    }
}

static void label_entry(struct strbuf *labels, const struct field *field, union key key)
{
    if (!field->label) {
        label_key(labels, &field->key, key);
        return;
    }
    struct strbuf text = {0};
    key_append_text(&text, &field->key, key);
    exposition_append_label(labels, field->label, text.length ? strbuf_text(&text) : "none");
    strbuf_free(&text);
}

static const char *only_scope_of(enum field_id id)
{
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        if (field_table[id].owner == OWNER_ROW && fields_have(row_kind_fields(kind), id))
            return row_kind_table[kind].word;
    /* In the total, the name is the machine's. */
    return field_table[id].owner != OWNER_MACHINE && field_namesake(id) != FIELD_COUNT ? "task"
                                                                                       : NULL;
}

/* Only a breakdown's entries have a `key`. Each field has room for a bounded number of those. */
static struct route route_of(struct exposition *set, struct reading reading, const union key *key)
{
    const struct field *field = &field_table[reading.field];
    const char *part = field->parts[field->kind == FIELD_BREAKDOWN ? reading.detail : 0];
    bool percentile = reading.form == READING_PERCENTILE;
    const char *last_word = part && strrchr(part, '_') ? strrchr(part, '_') + 1 : part;
    bool in_ns = part ? strcmp(last_word, "ns") == 0
                      : field->unit == UNIT_NS && (percentile || field->kind != FIELD_HISTOGRAM);
    bool gauge = percentile || field->kind == FIELD_GAUGE || field->kind == FIELD_PEAK;
    struct strbuf name = {0}, labels = {0};
    strbuf_puts(&name, field->prometheus);
    if (percentile)
        strbuf_printf(&name, "_p%u_seconds", reading.detail);
    else if (part && in_ns)
        strbuf_printf(&name, "_%.*sseconds", (int)(last_word - part), part);
    else if (part || field->kind == FIELD_HISTOGRAM)
        strbuf_printf(&name, "_%s", part ? part : "samples");
    strbuf_puts(&name, gauge ? "" : "_total");
    if (key)
        label_entry(&labels, field, *key);
    else if (field->family_help)
        exposition_append_label(&labels, field->label, strchr(field->name, '.') + 1);
    struct family family = {strbuf_text(&name),
                            field->family_help ? field->family_help : field->help, gauge,
                            only_scope_of(reading.field)};
    size_t known = set->quantities.count, *key_count = &set->key_counts[reading.field];
    bool has_room = !key || key_is_rest(&field->key, *key) ||
                    *key_count < BREAKDOWN_LIMIT * field_part_count(reading.field);
    size_t place = find_quantity(set, family, strbuf_text(&labels), has_room);
    *key_count += key ? set->quantities.count - known : 0;
    strbuf_free(&name);
    strbuf_free(&labels);
    return (struct route){place, in_ns ? 1e-9 : 1, reading};
}

static void route_fields(struct posting *posting)
{
    /* A counter that ran only now and then would read as a low rate. */
    FIELD_FOREACH (id, fields_without(posting->frame->fields, posting->frame->unasked)) {
        const struct field *field = &field_table[id];
        for (unsigned part = 0; field->prometheus && part < u64_max(field_part_count(id), 1);
             part++)
            vec_push(&posting->fields,
                     route_of(posting->set,
                              (struct reading){.field = id, .form = READING_AMOUNT, .detail = part},
                              NULL));
        for (const unsigned *percent = reading_percentiles; *percent; percent++)
            if (field->prometheus && field->kind == FIELD_HISTOGRAM)
                vec_push(&posting->fields,
                         route_of(posting->set,
                                  (struct reading){
                                      .field = id, .form = READING_PERCENTILE, .detail = *percent},
                                  NULL));
    }
}

static void post_amount(struct exposition *set, struct subject *subject, struct route route,
                        struct value value)
{
    if (!value_is_known(value))
        return;
    struct quantity *quantity = &set->quantities.items[route.quantity];
    while (subject->amounts.count <= route.quantity)
        vec_push(&subject->amounts, NAN);
    double *amount = &subject->amounts.items[route.quantity];
    *amount = (isnan(*amount) ? 0 : *amount) + value.number * route.factor;
    quantity->quality = quality_worse(quantity->quality, value.quality);
}

static void post_entries(struct exposition *set, struct subject *subject, struct reading reading,
                         const struct row *row)
{
    const struct breakdown *breakdown = row_breakdown(row, reading.field);
    union key spare[KEY_MEMBER_LIMIT], rest = key_rest(&field_table[reading.field].key, spare);
    for (size_t i = 0; i < breakdown_count(breakdown); i++) {
        const struct breakdown_entry *entry = &breakdown->entries[i];
        struct route route = route_of(set, reading, &entry->key);
        if (!route.quantity)
            route = route_of(set, reading, &rest);
        post_amount(set, subject, route,
                    (struct value){(double)entry->values[reading.detail],
                                   field_values_get(row->fields, reading.field).quality, NULL});
    }
}

/* The total has a series for each key of a breakdown; a group has their sum. */
static void post_fields(struct posting *posting, struct subject *subject,
                        const struct table_row *row)
{
    VEC_FOREACH (route, &posting->fields) {
        const struct field *field = &field_table[route->reading.field];
        bool adds = field->owner != OWNER_CGROUP && field->kind != FIELD_PEAK &&
                    route->reading.form == READING_AMOUNT;
        if ((field->owner == OWNER_MACHINE && row->kind != ROW_TOTAL) ||
            (row->kind == ROW_TOTAL && only_scope_of(route->reading.field)) ||
            (row->kind == ROW_OTHERS && !adds))
            continue;
        if (field->kind == FIELD_BREAKDOWN && row->kind == ROW_TOTAL)
            post_entries(posting->set, subject, route->reading, &row->row);
        else
            post_amount(posting->set, subject, *route,
                        reading_value(route->reading, posting->frame, &row->row));
    }
}

/* Rows of two kinds may have the same labels. */
static uint64_t subject_key(enum scope scope, const char *labels)
{
    return hash_text(scope, labels);
}

static void free_subject(struct subject *subject)
{
    free(subject->labels);
    vec_free(&subject->amounts);
}

/* Forgets the group with the least CPU time, or of several the longest idle, if `cpu_ns` beats it.
 */
static bool evict_group(struct exposition *set, uint64_t cpu_ns)
{
    struct subject *quietest = NULL;
    VEC_FOREACH (subject, &set->subjects) {
        if (subject->is_group &&
            (!quietest || subject->cpu_ns < quietest->cpu_ns ||
             (subject->cpu_ns == quietest->cpu_ns && subject->active_ns < quietest->active_ns)))
            quietest = subject;
    }
    if (!quietest || (double)cpu_ns <= EVICTION_FACTOR * (double)quietest->cpu_ns)
        return false;
    size_t place = (size_t)(quietest - set->subjects.items);
    map_remove(&set->subject_index, subject_key(quietest->scope, quietest->labels));
    struct subject evicted = *quietest;
    vec_remove_unordered(&set->subjects, place);
    if (place < set->subjects.count)
        map_insert(&set->subject_index, subject_key(quietest->scope, quietest->labels), NULL)
            ->number = place;
    free_subject(&evicted);
    set->group_count--;
    return true;
}

/* A name that is seen once gets no series in a full set: no rate could be taken of it. */
static bool make_room(struct posting *posting, uint64_t key, uint64_t cpu_ns)
{
    struct exposition *set = posting->set;
    if (posting->applicant_count++ >= EXPOSITION_GROUP_LIMIT) /* the busiest come first */
        return false;
    bool is_new;
    map_insert(&set->applicants, key, &is_new);
    return !is_new && evict_group(set, cpu_ns);
}

/*
 * Adds the row to the subject of posting->labels, unless that is a new group and there is no room.
 * Names that are alike once made safe share a subject: a repeated series spoils the whole file.
 */
static bool post_row(struct posting *posting, enum scope scope, const struct table_row *row,
                     size_t group_limit)
{
    struct exposition *set = posting->set;
    const char *labels = strbuf_text(&posting->labels);
    uint64_t key = subject_key(scope, labels);
    struct map_entry *entry = map_find(&set->subject_index, key);
    if (!entry) {
        bool is_group = scope == SCOPE_TASK && row->kind == ROW_TASKS;
        if (is_group && set->group_count >= group_limit &&
            !make_room(posting, key, row->row.cpu_ns.value))
            return false;
        set->group_count += is_group;
        entry = map_insert(&set->subject_index, key, NULL);
        entry->number = set->subjects.count;

        vec_push(&set->subjects, (struct subject){.scope = scope,
                                                  .is_group = is_group,
                                                  .labels = mem_strdup(labels),
                                                  .cpu_ns = row->row.cpu_ns.value});
    }
    struct subject *subject = &set->subjects.items[entry->number];
    subject->active_ns = set->measured_ns;
    post_amount(set, subject, (struct route){.factor = 1e-9}, value_of_cell(row->row.cpu_ns));
    for (size_t i = 0; i < posting->frame->event_count; i++)
        if (posting->events[i].quantity)
            post_amount(set, subject, posting->events[i],
                        value_total(posting->frame, &row->row, i));
    post_fields(posting, subject, row);
    return true;
}

static void post_as(struct posting *posting, const struct table_row *row, enum table_row_kind kind)
{
    struct table_row renamed = *row;
    renamed.kind = kind;
    strbuf_clear(&posting->labels);
    if (kind != ROW_TOTAL)
        exposition_append_label(&posting->labels, "row", row_kind_word(kind));
    post_row(posting, kind == ROW_TOTAL ? SCOPE_TOTAL : SCOPE_TASK, &renamed, 0);
}

/* Past the kind's limit, new keys share the series of key_rest. */
static void post_keyed_row(struct posting *posting, enum row_kind_id kind,
                           const struct keyed_row *row)
{
    struct exposition *set = posting->set;
    const struct row_kind *declared = &row_kind_table[kind];
    enum scope scope = SCOPE_FIRST_KIND + kind;
    union key spare[KEY_MEMBER_LIMIT];
    label_key(&posting->labels, &declared->key, row->key);
    if (set->keyed_count[kind] >= declared->limit &&
        !map_find(&set->subject_index, subject_key(scope, posting->labels.bytes)))
        label_key(&posting->labels, &declared->key, key_rest(&declared->key, spare));
    size_t known = set->subjects.count;
    post_row(posting, scope, &(struct table_row){.row = row->row}, 0);
    set->keyed_count[kind] += set->subjects.count - known;
}

static void label_group(struct posting *posting, const struct table_row *row,
                        enum group_by group_by)
{
    strbuf_clear(&posting->labels);
    exposition_append_label(&posting->labels, "row", row_kind_word(ROW_TASKS));
    exposition_append_label(&posting->labels, group_by_word(group_by),
                            group_by == GROUP_BY_CGROUP && row->cgroup ? row->cgroup : row->name);
}

static void weigh_groups(struct posting *posting, const struct table *table, enum group_by group_by)
{
    struct exposition *set = posting->set;
    VEC_FOREACH (subject, &set->subjects)
        subject->cpu_ns = 0;
    VEC_FOREACH (row, &table->rows) {
        label_group(posting, row, group_by);
        const struct map_entry *entry =
            map_find(&set->subject_index, subject_key(SCOPE_TASK, posting->labels.bytes));
        if (entry)
            set->subjects.items[entry->number].cpu_ns += row->row.cpu_ns.value;
    }
}

static void post_tasks(struct posting *posting, const struct view *given)
{
    bool kept = given->group_by == GROUP_BY_CGROUP || given->group_by == GROUP_BY_USER;
    struct view view = {.group_by = kept ? given->group_by : GROUP_BY_NAME,
                        .filter = given->filter,
                        .filter_commands = given->filter_commands,
                        .show_idle = given->show_idle};
    struct table table;
    table_build(&table, posting->frame, &view);
    post_as(posting, &table.total, ROW_TOTAL);
    post_as(posting, &table.idle, ROW_IDLE);
    post_as(posting, &table.unattributed, ROW_UNATTRIBUTED);
    if (table.others.member_count)
        post_as(posting, &table.others, ROW_OTHERS);
    weigh_groups(posting, &table, view.group_by);
    VEC_FOREACH (row, &table.rows) {
        label_group(posting, row, view.group_by);
        if (!post_row(posting, SCOPE_TASK, row, given->top ? given->top : EXPOSITION_GROUP_LIMIT))
            post_as(posting, row, ROW_OTHERS);
    }
    table_free(&table);
}

static void forget_quiet_subjects(struct exposition *set)
{
    size_t kept = 0;
    map_clear(&set->subject_index);
    VEC_FOREACH (subject, &set->subjects) {
        bool is_keyed = subject->scope != SCOPE_TOTAL && subject->scope != SCOPE_TASK;
        if ((subject->is_group || is_keyed) &&
            set->measured_ns - subject->active_ns >= 2 * EXPOSITION_QUIET_NS) {
            if (is_keyed)
                set->keyed_count[subject->scope - SCOPE_FIRST_KIND]--;
            else
                set->group_count--;
            free_subject(subject);
            continue;
        }
        map_insert(&set->subject_index, subject_key(subject->scope, subject->labels), NULL)
            ->number = kept;
        set->subjects.items[kept++] = *subject;
    }
    set->subjects.count = kept;
}

static void forget_gauges(struct exposition *set)
{
    VEC_FOREACH (subject, &set->subjects)
        for (size_t i = 0; i < subject->amounts.count; i++)
            if (set->families.items[set->quantities.items[i].family].gauge)
                subject->amounts.items[i] = NAN;
}

void exposition_add(struct exposition *set, const struct frame *frame, const struct view *view)
{
    forget_quiet_subjects(set);
    if (set->applicants.count > APPLICANT_LIMIT)
        map_clear(&set->applicants);
    set->measured_ns = u64_sum(set->measured_ns, frame->elapsed_ns);
    find_quantity(set, cpu_time, "", true);
    set->quantities.items[0].has_quality = true;
    forget_gauges(set);
    VEC_FOREACH (quantity, &set->quantities)
        quantity->quality = quantity->has_quality ? QUALITY_NOT_COUNTED : QUALITY_EXACT;
    set->quantities.items[0].quality = frame->total.cpu_ns.quality;

    struct posting posting = {.set = set, .frame = frame};
    for (size_t i = 0; i < frame->event_count; i++)
        route_event(&posting, i);
    route_fields(&posting);
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++)
        VEC_FOREACH (row, &frame->keyed[kind])
            post_keyed_row(&posting, kind, row);
    post_tasks(&posting, view);
    vec_free(&posting.fields);
    strbuf_free(&posting.labels);
}

void exposition_free(struct exposition *set)
{
    VEC_FOREACH (subject, &set->subjects)
        free_subject(subject);
    vec_free(&set->quantities);
    vec_free(&set->subjects);
    vec_free(&set->families);
    map_free(&set->family_index);
    map_free(&set->quantity_index);
    map_free(&set->subject_index);
    map_free(&set->applicants);
    arena_free(&set->arena);
}
