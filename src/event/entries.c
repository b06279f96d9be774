#include "event/entries.h"

#include <fnmatch.h>
#include <string.h>

#include "base/mem.h"
#include "base/text.h"

enum {
    SUGGESTION_LIMIT = 3,
    SHORTEST_FRAGMENT = 3,
};

void entries_add(struct entries *entries, const char *name, const char *family,
                 const char *description)
{
    size_t count = entries->list.count;
    const char *last_family = count ? entries->list.items[count - 1].family : "";
    vec_push(&entries->list,
             (struct catalog_entry){
                 .name = arena_strdup(&entries->text, name),
                 .family = strcmp(family, last_family) == 0 ? last_family
                                                            : arena_strdup(&entries->text, family),
                 .description = arena_strdup(&entries->text, description),
             });
}

void entries_free(struct entries *entries)
{
    vec_free(&entries->list);
    arena_free(&entries->text);
}

static bool word_matches(const struct catalog_entry *entry, const char *word)
{
    const char *fields[] = {entry->name, entry->family, entry->description};
    bool glob = strpbrk(word, "*?[");
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        if (glob ? fnmatch(word, fields[i], FNM_CASEFOLD) == 0 : !!strcasestr(fields[i], word))
            return true;
    }
    return false;
}

bool catalog_entry_matches(const struct catalog_entry *entry, const char *pattern)
{
    char *words = mem_strdup(pattern);
    bool matches = true;
    for (char *rest = words; rest && matches;)
        matches = word_matches(entry, strsep(&rest, " \t"));
    free(words);
    return matches;
}

struct suggestion {
    const char *name;
    size_t distance;
};

static int compare_suggestions(const void *left, const void *right)
{
    const struct suggestion *a = left, *b = right;
    if (a->distance != b->distance)
        return ORDER(a->distance, b->distance);
    return strcmp(a->name, b->name);
}

void entries_suggest(const struct entries *entries, const char *typed, struct strbuf *out)
{
    entries_suggest_prefixed(entries, typed, "", out);
}

void entries_suggest_prefixed(const struct entries *entries, const char *typed, const char *prefix,
                              struct strbuf *out)
{
    VEC(struct suggestion) near = {0};
    bool long_enough = strlen(typed) >= SHORTEST_FRAGMENT;
    VEC_FOREACH (entry, &entries->list) {
        if (text_is_typo_of(typed, entry->name) || (long_enough && strcasestr(entry->name, typed)))
            vec_push(&near, (struct suggestion){entry->name, text_distance(typed, entry->name)});
    }
    vec_sort(&near, compare_suggestions);
    size_t shown = u64_min(near.count, SUGGESTION_LIMIT);
    for (size_t i = 0; i < shown; i++) {
        const char *before = i == 0 ? "; did you mean " : i + 1 < shown ? ", " : " or ";
        strbuf_printf(out, "%s%s%s%s", before, prefix, near.items[i].name,
                      i + 1 == shown ? "?" : "");
    }
    vec_free(&near);
}
