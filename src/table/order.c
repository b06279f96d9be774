/*
 * A stable radix sort on 64-bit keys: a key press must re-sort 10,000 rows at once, and most of
 * them are equal, which is the worst case for comparing.
 */
#include "table/order.h"

#include <string.h>

#include "base/mem.h"

enum {
    KEY_BYTES = 8,
    FEW = 24,
    TEXT_BYTES_COMPARED = 256,
};

#define SIGN_BIT (UINT64_C(1) << 63)

struct entry {
    uint64_t key;
    uint32_t row;
    bool more; /* the text goes on beyond the key */
};

struct sorter {
    const struct table *table;
    struct entry *entries, *spare;
    size_t count;
};

static void sort_few(struct entry *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct entry moved = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].key > moved.key; at--)
            entries[at] = entries[at - 1];
        entries[at] = moved;
    }
}

static void sort_keys(struct entry *entries, struct entry *spare, size_t count)
{
    if (count <= FEW) {
        sort_few(entries, count);
        return;
    }
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= entries[i].key ^ entries[0].key;
    struct entry *from = entries, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(varying >> shift & 0xff))
            continue;
        uint32_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].key >> shift & 0xff) + 1]++;
        for (size_t byte = 1; byte < 256; byte++)
            starts[byte] += starts[byte - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i].key >> shift & 0xff]++] = from[i];
        struct entry *filled = to;
        to = from;
        from = filled;
    }
    if (from != entries)
        memcpy(entries, from, count * sizeof *entries);
}

static const char *text_of(const struct table_row *row, enum column_kind kind)
{
    return kind == COLUMN_NAME ? row->name : kind == COLUMN_USER ? row->user_label : row->command;
}

/* By eight bytes at a time from `offset` on, ignoring ASCII case. */
static void sort_texts(const struct sorter *sorter, struct entry *entries, size_t count,
                       enum column_kind kind, size_t offset, bool descending)
{
    for (struct entry *entry = entries; entry < entries + count; entry++) {
        const char *text = text_of(&sorter->table->rows.items[entry->row], kind) + offset;
        uint64_t key = 0;
        size_t length = 0;
        for (; length < KEY_BYTES && text[length]; length++) {
            uint8_t byte = (uint8_t)text[length];
            key |= (uint64_t)(byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte) << (56 - 8 * length);
        }
        entry->key = descending ? ~key : key;
        entry->more = length == KEY_BYTES;
    }
    sort_keys(entries, sorter->spare, count);
    for (size_t start = 0, end; start < count && offset < TEXT_BYTES_COMPARED; start = end) {
        for (end = start + 1; end < count && entries[end].key == entries[start].key;)
            end++;
        if (end - start > 1 && entries[start].more)
            sort_texts(sorter, entries + start, end - start, kind, offset + KEY_BYTES, descending);
    }
}

static struct sorter sorter_begin(const struct table *table)
{
    size_t count = table->rows.count;
    struct entry *entries = mem_resize(NULL, 2 * count + 1, sizeof *entries);
    return (struct sorter){table, entries, entries + count, count};
}

void order_rank_ties(struct table *table)
{
    struct sorter sorter = sorter_begin(table);
    struct entry *entries = sorter.entries;
    struct table_row *rows = table->rows.items;
    for (uint32_t i = 0; i < sorter.count; i++) {
        uint64_t id = (uint64_t)(uint32_t)rows[i].pid << 32 | (uint32_t)rows[i].tid;
        entries[i] = (struct entry){.key = id ? id : rows[i].key >> 32, .row = i};
    }
    sort_keys(entries, sorter.spare, sorter.count);
    sort_texts(&sorter, entries, sorter.count, COLUMN_NAME, 0, false);
    for (size_t i = 0; i < sorter.count; i++)
        entries[i].key = ~rows[entries[i].row].row.cpu_ns.value;
    sort_keys(entries, sorter.spare, sorter.count);
    for (uint32_t i = 0; i < sorter.count; i++)
        rows[entries[i].row].tie_rank = i;
    free(entries);
}

/* Its bits, changed so that they order as the number does. */
static uint64_t key_of_number(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

/* Whether the row has anything to be sorted by. */
static bool find_key(const struct table *table, const struct table_row *row, uint64_t *key)
{
    const struct column *column = &table->columns.list.items[table->sort_column];
    if (column->get) {
        struct value value = column->get(column, table->frame, &row->row);
        bool is_state =
            column->kind == COLUMN_FIELD && field_table[column->field].kind == FIELD_LETTER;
        *key = is_state ? field_state_rank((char)value.number) : key_of_number(value.number);
        return value_is_known(value);
    }
    if (column->kind != COLUMN_ID)
        return text_of(row, column->kind) != NULL;
    *key = row->tid ? (uint32_t)row->tid : row->pid ? (uint32_t)row->pid : row->member_count;
    return *key > 0;
}

/* Most rows hold the same number, usually 0, so only the others go through the passes. */
static void sort_numbers(struct entry *entries, struct entry *spare, size_t count)
{
    uint64_t common = count > 0 ? entries[count / 2].key : 0;
    size_t others = 0, same = 0, before = 0;
    for (size_t i = 0; i < count; i++) {
        before += entries[i].key < common;
        if (entries[i].key == common)
            spare[same++] = entries[i];
        else
            entries[others++] = entries[i];
    }
    sort_keys(entries, spare + same, others);
    memmove(entries + before + same, entries + before, (others - before) * sizeof *entries);
    memcpy(entries + before, spare, same * sizeof *entries);
}

/* Whether a row that is not active has nothing but 0 in the column. */
static bool is_activity(const struct table *table, const struct column *column)
{
    if (column->kind == COLUMN_EVENT)
        return !table->frame->events[column->event].level;
    return column->kind == COLUMN_FIELD && field_table[column->field].owner == OWNER_THREAD &&
           field_table[column->field].kind == FIELD_COUNTER;
}

void order_find(const struct table *table, uint32_t *from)
{
    struct sorter sorter = sorter_begin(table);
    struct entry *entries = sorter.entries, *by_tie = sorter.spare;
    const struct column *column = &table->columns.list.items[table->sort_column];
    /* Idle rows are 0 or empty there, and fetching each one's value would be most of the sort. */
    bool idle_go_last = table->descending && is_activity(table, column);
    struct entry idle = {0};
    bool saw_idle = false;
    for (uint32_t i = 0; i < sorter.count; i++) {
        const struct table_row *row = &table->rows.items[i];
        bool alike = idle_go_last && !row->active;
        struct entry entry = idle;
        if (!alike || !saw_idle)
            entry.more = find_key(table, row, &entry.key);
        if (alike) {
            idle = entry;
            saw_idle = true;
        }
        by_tie[row->tie_rank] =
            (struct entry){table->descending ? ~entry.key : entry.key, i, entry.more};
    }
    size_t known_count = 0;
    for (size_t i = 0; i < sorter.count; i++)
        if (by_tie[i].more)
            entries[known_count++] = by_tie[i];
    for (size_t i = 0, end = known_count; end < sorter.count; i++)
        if (!by_tie[i].more)
            entries[end++] = by_tie[i];

    if (column->get || column->kind == COLUMN_ID)
        sort_numbers(entries, sorter.spare, known_count);
    else
        sort_texts(&sorter, entries, known_count, column->kind, 0, table->descending);
    for (size_t i = 0; i < sorter.count; i++)
        from[i] = entries[i].row;
    free(entries);
}

void order_sort(struct table *table)
{
    uint32_t *from = mem_resize(NULL, table->rows.count, sizeof *from);
    order_find(table, from);
    order_apply(table, from);
    free(from);
}

void order_apply(struct table *table, uint32_t *from)
{
    struct table_row *rows = table->rows.items;
    for (uint32_t start = 0; start < table->rows.count; start++) {
        if (from[start] == start)
            continue;
        struct table_row first = rows[start];
        uint32_t at = start;
        for (uint32_t next; (next = from[at]) != start; at = next) {
            rows[at] = rows[next];
            from[at] = at;
        }
        rows[at] = first;
        from[at] = at;
    }
}
