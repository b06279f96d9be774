#include "symbol/symtab.h"

#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

enum {
    BLOCK_SYMBOLS = 16,
    NUMBER_BYTES = 10,
    NESTING_LIMIT = 8,
};

static char *put_number(char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

static uint64_t take_number(const char **at)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        unsigned char byte = (unsigned char)*(*at)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

/* Returns how many bytes the two have in common at their start. */
static size_t replace_last_name(struct symtab *table, const char *name)
{
    struct strbuf before = table->last_name, now = table->new_name;
    size_t length = strnlen(name, SYMBOL_NAME_LIMIT + 1), shared = 0;
    strbuf_clear(&now);
    symbol_name_append(&now, name, length);
    if (table->abbreviates) {
        char whole[SYMBOL_NAME_LIMIT + 1];
        memcpy(whole, now.bytes, now.length + 1);
        strbuf_clear(&now);
        lexicon_abbreviate(&table->lexicon, whole, &now);
    }
    while (shared < before.length && before.bytes[shared] == now.bytes[shared])
        shared++;
    table->last_name = now;
    table->new_name = before;
    return shared;
}

/* An entry is: the gap after the one before, its size, bytes shared, bytes added, those bytes. */
void symtab_append(struct symtab *table, uint64_t start, uint64_t end, const char *name)
{
    if (start < table->end || end <= start || !*name)
        return;
    if (table->count++ % BLOCK_SYMBOLS == 0) {
        vec_push(&table->blocks, (struct symtab_block){start, table->packed.length});
        table->end = start;
        strbuf_clear(&table->last_name);
    }
    size_t shared = replace_last_name(table, name);
    const struct strbuf *last = &table->last_name;
    vec_push(&table->name_hashes, (uint32_t)hash_bytes(0, last->bytes, last->length) | 1);

    size_t added = last->length - shared;
    char *at = strbuf_reserve(&table->packed, 4 * (size_t)NUMBER_BYTES + added);
    at = put_number(put_number(at, start - table->end), end - start);
    at = put_number(put_number(at, shared), added);
    memcpy(at, last->bytes + shared, added);
    strbuf_set_length(&table->packed, (size_t)(at - table->packed.bytes) + added);
    table->end = end;
}

int symtab_compare_aliases(const char *a, const char *b)
{
    size_t a_underscores = strspn(a, "_"), b_underscores = strspn(b, "_");
    if (a_underscores != b_underscores)
        return ORDER(a_underscores, b_underscores);
    size_t a_length = strnlen(a, SYMBOL_NAME_LIMIT), b_length = strnlen(b, SYMBOL_NAME_LIMIT);
    if (a_length != b_length)
        return ORDER(a_length, b_length);
    return strncmp(a, b, SYMBOL_NAME_LIMIT);
}

/* By start; then the outer before the inner, and the best alias first. */
static int compare_drafts(const void *left, const void *right)
{
    const struct symbol_draft *a = left, *b = right;
    if (a->start != b->start)
        return ORDER(a->start, b->start);
    if (a->unsized != b->unsized)
        return a->unsized - b->unsized;
    if (a->end != b->end)
        return ORDER(b->end, a->end);
    if (a->local != b->local)
        return a->local - b->local;
    return symtab_compare_aliases(a->name, b->name);
}

static void append_draft(struct symtab *table, const struct symbol_draft *draft, uint64_t until,
                         struct strbuf *name)
{
    /* What follows an @ is a version. */
    size_t length = strnlen(draft->name, SYMBOL_NAME_LIMIT + 1);
    const char *version = memchr(draft->name, '@', length);
    strbuf_clear(name);
    strbuf_append(name, draft->name, version ? (size_t)(version - draft->name) : length);
    if (draft->plt) {
        struct strbuf plain = {0};
        if (demangle(strbuf_text(name), &plain)) {
            strbuf_clear(name);
            strbuf_puts(name, strbuf_text(&plain));
        }
        strbuf_free(&plain);
        strbuf_puts(name, "@plt");
    }
    size_t index = table->count;
    bool resumes = table->end > draft->start; /* after a symbol inside it */
    symtab_append(table, u64_max(draft->start, table->end), u64_min(draft->end, until),
                  strbuf_text(name));
    if (index < table->count && (resumes || draft->plt))
        table->name_hashes.items[index] = 0;
}

void symtab_append_drafts(struct symtab *table, draft_list *drafts)
{
    vec_sort(drafts, compare_drafts);
    const struct symbol_draft *open[NESTING_LIMIT];
    size_t depth = 0;
    struct strbuf name = {0};
    for (size_t i = 0; i <= drafts->count; i++) {
        const struct symbol_draft *next = i < drafts->count ? &drafts->items[i] : NULL;
        uint64_t until = next ? next->start : UINT64_MAX;
        for (; depth > 0; depth--) {
            const struct symbol_draft *inner = open[depth - 1];
            if (inner->start < until)
                append_draft(table, inner, until, &name);
            if (inner->end > until && (!inner->unsized || inner->start == until))
                break;
        }
        const struct symbol_draft *outer = depth ? open[depth - 1] : NULL;
        if (!next || depth == NESTING_LIMIT)
            continue;
        bool alias = outer && outer->start == next->start && outer->end == next->end;
        bool label = outer && next->unsized;
        if (!alias && !label)
            open[depth++] = next;
    }
    strbuf_free(&name);
}

void symtab_seal(struct symtab *table)
{
    strbuf_free(&table->last_name);
    strbuf_free(&table->new_name);
    lexicon_seal(&table->lexicon);
    vec_free(&table->name_hashes);
    if (table->packed.bytes) {
        table->packed.capacity = table->packed.length + 1;
        table->packed.bytes = mem_resize(table->packed.bytes, table->packed.capacity, 1);
    }
}

void symtab_free(struct symtab *table)
{
    strbuf_free(&table->packed);
    strbuf_free(&table->last_name);
    strbuf_free(&table->new_name);
    lexicon_free(&table->lexicon);
    vec_free(&table->blocks);
    vec_free(&table->name_hashes);
    vec_free(&table->namesakes);
    map_free(&table->shown);
    arena_free(&table->shown_text);
    *table = (struct symtab){0};
}

struct name_part {
    size_t shared;
    const char *added;
};

/* That of the last part. Going backwards, each byte is copied once. */
static void assemble_name(const struct symtab *table, const struct name_part *parts, size_t count,
                          size_t length, struct symbol *symbol)
{
    char abbreviation[LEXICON_MOST_GROWTH * SYMBOL_NAME_LIMIT + 1];
    char *name = table->abbreviates ? abbreviation : symbol->name;
    name[length] = '\0';
    for (size_t i = count; length > 0 && i-- > 0;) {
        if (parts[i].shared < length) {
            memcpy(name + parts[i].shared, parts[i].added, length - parts[i].shared);
            length = parts[i].shared;
        }
    }
    if (table->abbreviates)
        lexicon_expand(&table->lexicon, abbreviation, symbol->name);
}

/* Reads the entry at `*at`, which follows a symbol that ends at `end`. Returns the name length. */
static size_t take_entry(const char **at, uint64_t end, struct symbol *symbol,
                         struct name_part *part)
{
    symbol->start = end + take_number(at);
    symbol->size = take_number(at);
    part->shared = take_number(at);
    size_t added = take_number(at);
    part->added = *at;
    *at += added;
    return part->shared + added;
}

void symtab_get(const struct symtab *table, size_t index, struct symbol *symbol)
{
    const struct symtab_block *block = &table->blocks.items[index / BLOCK_SYMBOLS];
    const char *at = table->packed.bytes + block->at;
    struct name_part parts[BLOCK_SYMBOLS];
    size_t count = index % BLOCK_SYMBOLS + 1, length = 0;
    for (size_t i = 0; i < count; i++)
        length =
            take_entry(&at, i ? symbol->start + symbol->size : block->start, symbol, &parts[i]);
    assemble_name(table, parts, count, length, symbol);
}

bool symtab_find(const struct symtab *table, uint64_t address, struct symbol *symbol)
{
    size_t low = 0, high = table->blocks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->blocks.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || address >= table->end)
        return false;
    const struct symtab_block *block = &table->blocks.items[low - 1];
    const char *at = table->packed.bytes + block->at;
    /* Each entry says where the next is, so the misses would otherwise come one after another. */
    size_t block_end = low < table->blocks.count ? block[1].at : table->packed.length;
    for (size_t line = block->at; line < block_end; line += CACHE_LINE_BYTES)
        __builtin_prefetch(table->packed.bytes + line);
    uint64_t end = block->start;
    struct name_part parts[BLOCK_SYMBOLS];
    for (size_t i = 0; i < BLOCK_SYMBOLS; i++) {
        size_t length = take_entry(&at, end, symbol, &parts[i]);
        if (address < symbol->start)
            return false;
        end = symbol->start + symbol->size;
        if (address < end) {
            assemble_name(table, parts, i + 1, length, symbol);
            return true;
        }
    }
    return false;
}

static int compare_to_namesake(const void *key, const void *item)
{
    return ORDER(*(const uint64_t *)key, ((const struct namesake *)item)->start);
}

/* Writes the name, a NUL and the signature. False if both are the symbol as it stands. */
static bool describe(const struct symtab *table, const struct symbol *symbol, struct strbuf *text)
{
    const struct namesake *namesake =
        !table->namesakes.count
            ? NULL
            : bsearch(&symbol->start, table->namesakes.items, table->namesakes.count,
                      sizeof *namesake, compare_to_namesake);
    if (!demangle(symbol->name, text)) {
        if (!namesake)
            return false;
        strbuf_puts(text, symbol->name);
    }
    struct strbuf whole = {0};
    if (!demangle_signature(symbol->name, &whole))
        strbuf_puts(&whole, strbuf_text(text));
    if (namesake && namesake->number)
        strbuf_printf(&whole, " [%s%s#%u]", namesake->file ? namesake->file : "",
                      namesake->file ? " " : "", namesake->number);
    else if (namesake && namesake->file)
        strbuf_printf(&whole, " [%s]", namesake->file);
    bool differs = strcmp(strbuf_text(&whole), strbuf_text(text)) != 0;
    strbuf_putc(text, '\0');
    strbuf_puts(text, differs ? strbuf_text(&whole) : "");
    strbuf_free(&whole);
    return true;
}

const char *symtab_name(struct symtab *table, uint64_t address, struct symbol *symbol)
{
    symbol->signature = NULL;
    if (!symtab_find(table, address, symbol))
        return NULL;
    char *shown = map_pointer(&table->shown, symbol->start);
    struct strbuf text = {0};
    if (!shown && describe(table, symbol, &text)) {
        shown = arena_copy(&table->shown_text, text.bytes, text.length + 1);
        map_insert(&table->shown, symbol->start, NULL)->pointer = shown;
    }
    strbuf_free(&text);
    if (!shown)
        return symbol->name;
    const char *signature = shown + strlen(shown) + 1;
    symbol->signature = *signature ? signature : NULL;
    return shown;
}

size_t symtab_bytes(const struct symtab *table)
{
    return table->packed.length + lexicon_bytes(&table->lexicon) +
           table->blocks.count * sizeof(struct symtab_block) +
           table->namesakes.count * sizeof(struct namesake) +
           table->shown.capacity * sizeof(struct map_entry) + table->shown_text.total_bytes;
}
