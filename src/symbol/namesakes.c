#include "symbol/namesakes.h"

#include "base/hash.h"
#include "base/mem.h"

struct suspect {
    uint64_t name; /* a hash: at first the table's short one */
    uint64_t file; /* likewise */
    size_t index;
    struct namesake namesake;
};

typedef VEC(struct suspect) suspect_list;

/* Those that share a bit of a sparse set with another. Sorting all would take far longer. */
static suspect_list gather(const struct symtab *table)
{
    size_t words = table->count / 2 + 1;
    uint64_t *once = mem_zeroed(words, sizeof *once), *twice = mem_zeroed(words, sizeof *twice);
    suspect_list suspects = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < table->name_hashes.count; i++) {
            uint32_t hash = table->name_hashes.items[i];
            size_t word = (size_t)((uint64_t)hash * words >> 32);
            uint64_t bit = hash ? UINT64_C(1) << (hash >> 1 & 63) : 0;
            if (pass == 0) {
                twice[word] |= once[word] & bit;
                once[word] |= bit;
            } else if (twice[word] & bit) {
                vec_push(&suspects, (struct suspect){.name = hash, .index = i});
            }
        }
    }
    free(once);
    free(twice);
    return suspects;
}

static int compare_suspects(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;
    int order = ORDER(a->name, b->name);
    order = order ? order : ORDER(a->file, b->file);
    return order ? order : ORDER(a->index, b->index);
}

/* Sorts them, and keeps those whose name another has too. */
static void drop_unique(suspect_list *suspects)
{
    vec_sort(suspects, compare_suspects);
    struct suspect *items = suspects->items;
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++)
        if ((kept && items[kept - 1].name == items[i].name) ||
            (i + 1 < suspects->count && items[i + 1].name == items[i].name))
            items[kept++] = items[i];
    suspects->count = kept;
}

static bool are_twins(const struct suspect *a, const struct suspect *b)
{
    return a->name == b->name && a->file == b->file;
}

static int compare_starts(const void *left, const void *right)
{
    const struct namesake *a = left, *b = right;
    return ORDER(a->start, b->start);
}

void namesakes_find(struct symtab *table, source_file_finder *find_file, void *context)
{
    suspect_list suspects = gather(table);
    drop_unique(&suspects);
    VEC_FOREACH (suspect, &suspects) {
        struct symbol symbol;
        symtab_get(table, suspect->index, &symbol);
        const char *file = find_file ? find_file(context, symbol.start) : NULL;
        suspect->name = hash_text(0, symbol.name);
        suspect->file = hash_text(0, file);
        suspect->namesake = (struct namesake){symbol.start, file, 0};
    }
    drop_unique(&suspects);
    for (size_t i = 0; i < suspects.count; i++) {
        struct suspect *suspect = &suspects.items[i];
        if (i > 0 && are_twins(suspect - 1, suspect))
            suspect->namesake.number = suspect[-1].namesake.number + 1;
        else
            suspect->namesake.number = i + 1 < suspects.count && are_twins(suspect, suspect + 1);
        vec_push(&table->namesakes, suspect->namesake);
    }
    vec_sort(&table->namesakes, compare_starts);
    vec_free(&suspects);
}
