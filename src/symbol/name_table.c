#include "symbol/name_table.h"

#include <unistd.h>

#include "base/mem.h"

enum {
    /* Each holds its share of the names, and costs one pass over the file's table. */
    BATCH_COUNT = 8,
    WINDOW_BYTES = 64 << 10,
};

struct window {
    char *bytes;
    uint64_t start, end; /* in the table */
};

static const char *read_name(const struct name_table *names, struct window *window, uint64_t at,
                             struct arena *arena)
{
    uint64_t end = u64_min(at + SYMBOL_NAME_LIMIT + 1, names->size);
    if (end > window->end) {
        ssize_t got = pread(names->fd, window->bytes, WINDOW_BYTES, (off_t)(names->offset + at));
        window->start = at;
        window->end = at + (got > 0 ? (uint64_t)got : 0);
    }
    return arena_strndup(arena, window->bytes + (at - window->start),
                         u64_excess(u64_min(end, window->end), at));
}

static int compare_name_positions(const void *left, const void *right)
{
    const struct symbol_draft *a = *(struct symbol_draft *const *)left;
    const struct symbol_draft *b = *(struct symbol_draft *const *)right;
    return (a->name_at > b->name_at) - (a->name_at < b->name_at);
}

static void read_names(const struct name_table *names, draft_list *batch, struct arena *arena)
{
    VEC(struct symbol_draft *) unnamed = {0};
    VEC_FOREACH (draft, batch)
        if (!draft->name)
            vec_push(&unnamed, draft);
    vec_sort(&unnamed, compare_name_positions);
    struct window window = {.bytes = mem_resize(NULL, WINDOW_BYTES, 1)};
    VEC_FOREACH (draft, &unnamed)
        (*draft)->name = read_name(names, &window, (*draft)->name_at, arena);
    free(window.bytes);
    vec_free(&unnamed);
}

/* From `first` to where no symbol is open. One without a size is closed, as the next one would. */
static draft_list cut_batch(draft_list *drafts, size_t first)
{
    struct symbol_draft *items = drafts->items;
    size_t end = first;
    for (uint64_t free_from = 0; end < drafts->count; end++) {
        if (end - first > drafts->count / BATCH_COUNT && items[end].start >= free_from)
            break;
        free_from = u64_max(free_from, items[end].unsized ? items[end].start + 1 : items[end].end);
    }
    for (size_t i = first; i < end && end < drafts->count; i++)
        items[i].end = u64_min(items[i].end, items[end].start);
    return (draft_list){.items = items + first, .count = end - first};
}

static int compare_starts(const void *left, const void *right)
{
    const struct symbol_draft *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void name_table_append_drafts(const struct name_table *names, struct symtab *table,
                              draft_list *drafts)
{
    if (!names->size) {
        symtab_append_drafts(table, drafts);
        return;
    }
    vec_sort(drafts, compare_starts);
    for (size_t first = 0; first < drafts->count;) {
        draft_list batch = cut_batch(drafts, first);
        struct arena arena = {0};
        read_names(names, &batch, &arena);
        symtab_append_drafts(table, &batch);
        arena_free(&arena);
        first += batch.count;
    }
}

const char *name_table_read(const struct name_table *names, uint64_t at, struct arena *arena)
{
    char name[SYMBOL_NAME_LIMIT + 1] = "";
    size_t size = u64_min(SYMBOL_NAME_LIMIT, u64_excess(names->size, at));
    return pread(names->fd, name, size, (off_t)(names->offset + at)) > 0 ? arena_strdup(arena, name)
                                                                         : NULL;
}
