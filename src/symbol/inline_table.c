#include "symbol/inline_table.h"

#include <dwarf.h>
#include <string.h>

#include "base/mem.h"
#include "symbol/debug_data.h"
#include "symbol/demangle.h"

enum {
    ANSWER_LIMIT = 1 << 18, /* then they are forgotten, and found again as needed */
    NESTING_LIMIT = 64,
    RANGE_LIMIT = 1 << 22, /* in one list */
    OVERLAP_LIMIT = 16,
    UNIT_BYTES = 4 << 10, /* about what libdw keeps for each compilation unit */
};

/* Addresses of a compilation unit, or of a function. */
struct span {
    uint64_t start, end;
    Dwarf_Off entry;
};

typedef VEC(struct span) span_list;

struct inline_table {
    bool absent; /* there is no usable debug data */
    uint64_t limit_bytes;
    struct elf_file binary;
    segment_list segments;
    struct debug_data data;
    span_list units;
    struct map functions; /* by the unit's entry: a span_list, once an address was in it */
    size_t unit_count, span_count;

    struct profile *names; /* only its `inlines` are used */
    struct map answers;    /* by offset: as a site's `inlined` */
    size_t most_asked;     /* at one time */
};

struct inline_table *inline_table_create(uint64_t limit_bytes)
{
    struct inline_table *table = mem_zeroed(1, sizeof *table);
    table->limit_bytes = limit_bytes;
    table->names = profile_create(&(struct profile_setup){0});
    return table;
}

void inline_table_rest(struct inline_table *table)
{
    MAP_FOREACH (entry, &table->functions) {
        vec_free((span_list *)entry->pointer);
        free(entry->pointer);
    }
    map_free(&table->functions);
    table->unit_count = table->span_count = 0;
    vec_free(&table->units);
    vec_free(&table->segments);
    debug_data_close(&table->data);
    elf_file_close(&table->binary);
}

void inline_table_destroy(struct inline_table *table)
{
    if (!table)
        return;
    inline_table_rest(table);
    profile_destroy(table->names);
    map_free(&table->answers);
    free(table);
}

size_t inline_table_debug_bytes(const struct inline_table *table)
{
    return !table ? 0
                  : table->data.bytes + table->unit_count * UNIT_BYTES +
                        table->span_count * sizeof(struct span);
}

size_t inline_table_bytes(const struct inline_table *table)
{
    return !table ? 0
                  : inline_table_debug_bytes(table) + profile_bytes(table->names) +
                        table->answers.capacity * sizeof(struct map_entry);
}

static void add_spans(span_list *spans, Dwarf_Die *entry)
{
    Dwarf_Addr base, start, end;
    /* Linkers put the code that they drop at address 0. */
    for (ptrdiff_t at = 0;
         spans->count < RANGE_LIMIT && (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            vec_push(spans, (struct span){start, end, dwarf_dieoffset(entry)});
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(b->entry, a->entry);
}

static bool find_span(const struct inline_table *table, const span_list *spans, uint64_t address,
                      Dwarf_Die *entry)
{
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i > 0 && low - i < OVERLAP_LIMIT; i--)
        if (address < spans->items[i - 1].end)
            return dwarf_offdie(table->data.dwarf, spans->items[i - 1].entry, entry);
    return false;
}

bool inline_table_needs_file(const struct inline_table *table)
{
    return !table->absent && !table->data.dwarf;
}

void inline_table_open(struct inline_table *table, int fd, const struct debug_search *search)
{
    table->absent = !elf_file_open(&table->binary, fd) ||
                    !debug_data_open(&table->data, &table->binary, search, DEBUG_FOR_INLINES,
                                     table->limit_bytes);
    if (table->absent) {
        inline_table_rest(table);
        return;
    }
    elf_file_segments(&table->binary, &table->segments);
    elf_file_detach(&table->binary);
    /* clang leaves out the index of addresses, so each unit is asked. */
    size_t header_size;
    Dwarf_Die unit;
    for (Dwarf_Off at = 0, next;
         dwarf_nextcu(table->data.dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0 &&
         next > at;
         at = next, table->unit_count++)
        if (dwarf_offdie(table->data.dwarf, at + header_size, &unit))
            add_spans(&table->units, &unit);
    vec_sort(&table->units, compare_spans);
}

/*
 * Local classes put functions inside functions, so all scopes are searched. `visits_left` stops a
 * file whose links between siblings are made to be followed many times over.
 */
static void gather_functions(span_list *spans, Dwarf_Die *scope, int depth, uint64_t *visits_left)
{
    Dwarf_Die entry;
    for (int end = dwarf_child(scope, &entry); !end && *visits_left;
         end = dwarf_siblingof(&entry, &entry)) {
        --*visits_left;
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram)
            add_spans(spans, &entry);
        if (depth < NESTING_LIMIT &&
            (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
             tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
             tag == DW_TAG_lexical_block))
            gather_functions(spans, &entry, depth + 1, visits_left);
    }
}

static const span_list *functions_of(struct inline_table *table, Dwarf_Die *unit)
{
    struct map_entry *known = map_insert(&table->functions, dwarf_dieoffset(unit), NULL);
    if (!known->pointer) {
        span_list *spans = mem_zeroed(1, sizeof *spans);
        uint64_t visits_left = table->data.bytes;
        gather_functions(spans, unit, 0, &visits_left);
        vec_sort(spans, compare_spans);
        table->span_count += spans->count;
        known->pointer = spans;
    }
    return known->pointer;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static uint32_t add_inlined(struct profile *names, Dwarf_Die *entry, uint32_t caller)
{
    const char *linked = text_of(entry, DW_AT_linkage_name), *plain = text_of(entry, DW_AT_name);
    linked = linked ? linked : text_of(entry, DW_AT_MIPS_linkage_name);
    struct strbuf symbol = {0}, signature = {0};
    if (linked && demangle(linked, &symbol))
        demangle_signature(linked, &signature);
    else if (plain)
        symbol_name_append(&symbol, plain, strnlen(plain, SYMBOL_NAME_LIMIT + 1));
    if (symbol.length) {
        bool differs = signature.length && strcmp(signature.bytes, symbol.bytes) != 0;
        caller = profile_add_inline(
            names, (struct profile_inline){symbol.bytes, differs ? signature.bytes : NULL, caller});
    }
    strbuf_free(&symbol);
    strbuf_free(&signature);
    return caller;
}

/* Moves to the block or inlined call within `scope` that holds the address. */
static bool enter(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die entry;
    for (int end = dwarf_child(scope, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&entry, address) > 0) {
            *scope = entry;
            return true;
        }
    }
    return false;
}

static uint32_t resolve(struct inline_table *table, uint64_t offset)
{
    uint64_t address;
    Dwarf_Die unit, scope;
    if (!segments_find_address(&table->segments, offset, &address) ||
        !find_span(table, &table->units, address, &unit) ||
        !find_span(table, functions_of(table, &unit), address, &scope))
        return 0;
    uint32_t innermost = 0;
    for (int depth = 0, inlined = 0;
         depth < 4 * NESTING_LIMIT && inlined < PROFILE_INLINE_LIMIT && enter(&scope, address);
         depth++) {
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) {
            innermost = add_inlined(table->names, &scope, innermost);
            inlined++;
        }
    }
    return innermost;
}

void inline_table_resolve(struct inline_table *table, const offset_list *offsets)
{
    if (table->absent)
        return;
    /* What is asked for again after this must not be forgotten again. */
    if (table->answers.count > ANSWER_LIMIT + 4 * table->most_asked) {
        map_free(&table->answers);
        profile_destroy(table->names);
        table->names = profile_create(&(struct profile_setup){0});
    }
    table->most_asked = u64_max(table->most_asked, offsets->count);
    VEC_FOREACH (offset, offsets)
        map_insert(&table->answers, *offset, NULL)->number = resolve(table, *offset);
}

/* Recurses no deeper than PROFILE_INLINE_LIMIT. */
static uint32_t copy_chain(const struct profile *names, uint32_t link, struct profile *profile)
{
    if (!link)
        return 0;
    struct profile_inline function = names->inlines.items[link - 1];
    function.caller = copy_chain(names, function.caller, profile);
    return profile_add_inline(profile, function);
}

bool inline_table_apply(const struct inline_table *table, struct profile *profile, uint32_t site)
{
    const struct map_entry *answer = map_find(&table->answers, profile->sites.items[site].offset);
    if (answer)
        profile->sites.items[site].inlined =
            copy_chain(table->names, (uint32_t)answer->number, profile);
    return answer || table->absent;
}
