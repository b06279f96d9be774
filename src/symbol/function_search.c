#include "symbol/function_search.h"

#include <ctype.h>
#include <unistd.h>

#include "base/mem.h"
#include "model/event_name.h"
#include "symbol/ifunc.h"
#include "symbol/image.h"

#define MOST_LISTED 8
/* Reading more DWARF than this would hold up the first rate. */
#define QUICK_DEBUG_BYTES ((uint64_t)2 << 20)

/* From worst to best. Of the symbols that fit a name, only the best are taken. */
enum rank {
    RANK_NONE,
    RANK_OLD_VERSION,
    RANK_LOCAL_IN_LIBRARY,
    RANK_FULL,
};

struct candidate {
    struct code_index *index;
    const struct function_symbol *function;
    enum rank rank;
    bool clone;
    char *signature; /* only where there are several */
};

typedef VEC(struct candidate) candidate_list;

struct wanted {
    char *name;     /* without the " [file.c]" that tells namesakes apart */
    bool qualified; /* it was typed with that */
    char *word;     /* an identifier that a fitting symbol holds, even when mangled */
    struct strbuf scratch;
};

const char *function_shown_name(const struct function_symbol *function, bool with_parameters,
                                struct strbuf *scratch)
{
    return (with_parameters ? demangle_signature : demangle)(function->name, scratch)
               ? scratch->bytes
               : function->name;
}

static struct wanted want(const char *typed)
{
    struct wanted wanted = {.name = mem_strdup(typed)};
    char *bracket = strrchr(wanted.name, '[');
    /* Not operator[], an ABI tag or Go's type arguments. */
    wanted.qualified = bracket && bracket > wanted.name && typed[strlen(typed) - 1] == ']' &&
                       (bracket[-1] == ' ' || strchr(bracket, '#'));
    if (wanted.qualified)
        *bracket = '\0';
    size_t end = strcspn(wanted.name, "<([{ "), start = end;
    while (start && (isalnum((unsigned char)typed[start - 1]) || typed[start - 1] == '_'))
        start--;
    bool encoded = strstr(typed, "operator") || strncmp(typed, "std::", 5) == 0;
    wanted.word = mem_strndup(typed + start, encoded ? 0 : end - start);
    return wanted;
}

/* Where the name of a copy that the compiler made leaves the original's, or NULL. */
static const char *clone_suffix(const char *name)
{
    static const char *const kinds[] = {".constprop.", ".isra.", ".lto_priv.", ".llvm.", ".part."};
    const char *first = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        const char *found = strstr(name, kinds[i]);
        if (found && isdigit((unsigned char)found[strlen(kinds[i])]) && (!first || found < first))
            first = found;
    }
    return first;
}

static bool spells(struct wanted *wanted, const char *symbol)
{
    struct strbuf *shown = &wanted->scratch;
    return function_names_equal(symbol, wanted->name) ||
           (demangle(symbol, shown) && function_names_equal(shown->bytes, wanted->name)) ||
           (demangle_signature(symbol, shown) && function_names_equal(shown->bytes, wanted->name));
}

/* A clone takes some of the function's calls. A .part is only its tail, called by the function. */
static bool fits(struct wanted *wanted, const char *symbol, bool *clone)
{
    if (!strstr(symbol, wanted->word))
        return false;
    const char *suffix = clone_suffix(symbol);
    *clone = suffix && !strstr(wanted->name, suffix);
    if (!suffix || (!*clone && !strstr(wanted->name, "[clone")))
        return spells(wanted, symbol);
    if (!*clone)
        return demangle_signature(symbol, &wanted->scratch) &&
               function_names_equal(wanted->scratch.bytes, wanted->name);
    char *original = mem_strndup(symbol, (size_t)(suffix - symbol));
    bool same = !strstr(suffix, ".part.") && spells(wanted, original);
    free(original);
    return same;
}

static void gather(struct wanted *wanted, struct code_index *index, candidate_list *candidates)
{
    VEC_FOREACH (function, &index->functions) {
        struct candidate candidate = {index, function, RANK_FULL, false, NULL};
        if (!fits(wanted, function->name, &candidate.clone))
            continue;
        if (function->old_version)
            candidate.rank = RANK_OLD_VERSION;
        else if (function->local && !index->file->program && !wanted->qualified)
            candidate.rank = RANK_LOCAL_IN_LIBRARY;
        vec_push(candidates, candidate);
    }
}

/* Also drops aliases, such as the two symbols of a constructor. */
static void keep_best(candidate_list *candidates)
{
    enum rank best = RANK_NONE;
    VEC_FOREACH (candidate, candidates)
        best = candidate->rank > best ? candidate->rank : best;
    size_t kept = 0;
    VEC_FOREACH (candidate, candidates) {
        bool keep = candidate->rank == best || (candidate->clone && best != RANK_NONE);
        for (size_t i = 0; keep && i < kept; i++)
            keep = candidates->items[i].index != candidate->index ||
                   candidates->items[i].function->address != candidate->function->address;
        if (keep && candidate->rank != RANK_NONE)
            candidates->items[kept++] = *candidate;
        else
            free(candidate->signature);
    }
    candidates->count = kept;
}

/* The profile's own table says how it tells functions of one name apart. */
static void find_signatures(candidate_list *candidates, struct strbuf *scratch)
{
    struct image image = {0};
    const struct code_index *loaded = NULL;
    VEC_FOREACH (candidate, candidates) {
        const struct code_index *index = candidate->index;
        if (index != loaded) {
            image_free(&image);
            image_load(&image, dup(index->file->fd), &index->file->request.search);
            loaded = index;
        }
        struct symbol symbol = {0};
        const char *own = function_shown_name(candidate->function, true, scratch);
        symtab_name(&image.functions, candidate->function->address, &symbol);
        bool longer = symbol.signature && strncmp(symbol.signature, own, strlen(own)) == 0;
        candidate->signature = mem_strdup(longer ? symbol.signature : own);
    }
    image_free(&image);
}

/* Whether the two symbols differ at most in the suffix of a clone. */
static bool share_original(const struct candidate *a, const struct candidate *b)
{
    const char *x = a->function->name, *y = b->function->name;
    size_t x_length = a->clone ? (size_t)(clone_suffix(x) - x) : strlen(x);
    size_t y_length = b->clone ? (size_t)(clone_suffix(y) - y) : strlen(y);
    return (a->clone || b->clone) && x_length == y_length && memcmp(x, y, x_length) == 0;
}

static bool is_ambiguous(const candidate_list *candidates)
{
    VEC_FOREACH (a, candidates) {
        for (const struct candidate *b = candidates->items; b < a; b++) {
            const struct code_file *x = a->index->file, *y = b->index->file;
            if (x == y ? !share_original(a, b)
                       : !(x->program && y->program) && strcmp(x->name, y->name) != 0)
                return true;
        }
    }
    return false;
}

static bool refuse_ambiguous(const candidate_list *candidates, struct error *error)
{
    struct strbuf list = {0};
    for (size_t i = 0; i < candidates->count && i < MOST_LISTED; i++) {
        const struct candidate *candidate = &candidates->items[i];
        const struct code_file *file = candidate->index->file;
        const char *name = candidate->signature;
        for (size_t other = 0; other < candidates->count; other++) /* as with destructors */
            if (other != i && candidates->items[other].index == candidate->index &&
                strcmp(candidates->items[other].signature, candidate->signature) == 0)
                name = candidate->function->name;
        strbuf_printf(&list, "%s'call:%.*s%s%s'", i ? ", " : "",
                      file->program ? 0 : (int)code_file_short_length(file), file->name,
                      file->program ? "" : ":", name);
    }
    error_usage(error, "it is ambiguous: %zu functions have that name; choose one of %s%s",
                candidates->count, list.bytes, candidates->count > MOST_LISTED ? ", ..." : "");
    strbuf_free(&list);
    return false;
}

static bool add_sites(struct function_search *search, const struct candidate *candidate,
                      struct strbuf *scratch, struct error *error)
{
    const struct function_symbol *function = candidate->function;
    const char *why = function->ifunc
                          ? ifunc_add_entries(candidate->index, function, &search->sites)
                          : code_index_add_entry(candidate->index, function->address,
                                                 function->size, &search->sites);
    if (function->ifunc)
        search->caveat = "an ifunc: this counts the implementation in use, under all its names";
    else if (!why && !search->caveat &&
             code_index_is_inlined(candidate->index, function_shown_name(function, false, scratch),
                                   QUICK_DEBUG_BYTES))
        search->caveat = "it is also inlined in some callers, whose calls are not counted";
    return !why || error_fail(error, "%s", why);
}

bool function_search_run(struct function_search *search, const code_file_list *files,
                         struct error *error)
{
    struct wanted wanted = want(search->name);
    struct code_index *indexes = mem_zeroed(files->count + 1, sizeof *indexes);
    candidate_list candidates = {0};
    for (size_t i = 0; i < files->count; i++) {
        size_t before = candidates.count;
        if (code_index_open(&indexes[i], files->items[i]))
            code_index_read_functions(&indexes[i]);
        gather(&wanted, &indexes[i], &candidates);
        if (candidates.count == before)
            code_index_close(&indexes[i]);
    }
    keep_best(&candidates);
    if (wanted.qualified || is_ambiguous(&candidates))
        find_signatures(&candidates, &wanted.scratch);
    VEC_FOREACH (candidate, &candidates)
        if (wanted.qualified && !function_names_equal(candidate->signature, search->name))
            candidate->rank = RANK_NONE;
    keep_best(&candidates);

    bool ok = !is_ambiguous(&candidates) || refuse_ambiguous(&candidates, error);
    VEC_FOREACH (candidate, &candidates) {
        ok = ok && add_sites(search, candidate, &wanted.scratch, error);
        free(candidate->signature);
    }
    for (size_t i = 0; i < files->count; i++)
        code_index_close(&indexes[i]);
    free(indexes);
    vec_free(&candidates);
    free(wanted.name);
    free(wanted.word);
    strbuf_free(&wanted.scratch);
    return ok;
}
