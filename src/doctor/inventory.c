#include "doctor/inventory.h"

#include <string.h>

#include "base/mem.h"
#include "base/text.h"
#include "os/file.h"

enum {
    NAME_WIDTH = 28,
    STATE_WIDTH = 12,
    DESCRIPTION_COLUMN = 2 + NAME_WIDTH + 1 + STATE_WIDTH,
    NARROWEST_DESCRIPTION = 24,
};

static const char *const state_words[] = {
    [SUPPORT_OK] = "ok",
    [SUPPORT_USER_ONLY] = "user-only",
    [SUPPORT_UNSUPPORTED] = "unsupported",
    [SUPPORT_DENIED] = "denied",
};

struct inventory {
    struct catalog *catalog;
    size_t columns;
    struct strbuf *out;
    const char *family; /* of the last text entry */
    name_list reasons;  /* that family's, each written once below it */
};

static void write_name(struct inventory *inventory, const struct catalog_entry *entry)
{
    text_append_safe(inventory->out, entry->name, true);
    strbuf_putc(inventory->out, '\n');
}

static void write_json(struct inventory *inventory, const struct catalog_entry *entry)
{
    struct strbuf why = {0};
    enum event_support support = catalog_probe(inventory->catalog, entry->name, &why);
    const char *fields[][2] = {
        {"name", entry->name},
        {"family", entry->family},
        {"description", entry->description},
        {"state", state_words[support]},
        {"why", why.length ? why.bytes : NULL},
    };
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        strbuf_printf(inventory->out, "%c\"%s\":", i ? ',' : '{', fields[i][0]);
        text_append_json(inventory->out, fields[i][1]);
    }
    strbuf_puts(inventory->out, "}\n");
    strbuf_free(&why);
}

/* Writes the rest of a line that has reached the description's column. */
static void write_description(struct inventory *inventory, const char *description)
{
    size_t room = inventory->columns >= DESCRIPTION_COLUMN + NARROWEST_DESCRIPTION
                      ? inventory->columns - DESCRIPTION_COLUMN
                      : SIZE_MAX;
    text_append_wrapped(inventory->out, description, DESCRIPTION_COLUMN, room, true);
    strbuf_putc(inventory->out, '\n');
}

static void end_family(struct inventory *inventory)
{
    VEC_FOREACH (reason, &inventory->reasons) {
        strbuf_puts(inventory->out, "  * ");
        text_append_safe(inventory->out, *reason, true);
        strbuf_putc(inventory->out, '\n');
    }
    name_list_free(&inventory->reasons);
    if (inventory->family)
        strbuf_putc(inventory->out, '\n');
}

static void note_reason(struct inventory *inventory, enum event_support support, const char *why)
{
    struct strbuf line = {0};
    strbuf_printf(&line, "%s: %s", state_words[support], why);
    bool known = false;
    VEC_FOREACH (reason, &inventory->reasons)
        known = known || strcmp(*reason, line.bytes) == 0;
    if (!known)
        vec_push(&inventory->reasons, mem_strdup(line.bytes));
    strbuf_free(&line);
}

static void write_text(struct inventory *inventory, const struct catalog_entry *entry)
{
    struct strbuf *out = inventory->out, why = {0};
    if (!inventory->family || strcmp(inventory->family, entry->family) != 0) {
        end_family(inventory);
        inventory->family = entry->family;
        text_append_safe(out, entry->family, true);
        strbuf_putc(out, '\n');
    }
    enum event_support support = catalog_probe(inventory->catalog, entry->name, &why);
    if (why.length)
        note_reason(inventory, support, why.bytes);
    strbuf_puts(out, "  ");
    text_append_safe(out, entry->name, true);
    size_t width = text_width(entry->name, true);
    if (width > NAME_WIDTH && inventory->columns)
        strbuf_printf(out, "\n  %*s", NAME_WIDTH, ""); /* unwrapped, an event stays on one line */
    const char *state = state_words[support];
    bool starred = support == SUPPORT_OK && why.length;
    strbuf_printf(out, "%*s %-*s", (int)u64_excess(NAME_WIDTH, width), "", STATE_WIDTH,
                  starred ? "ok *" : state);
    write_description(inventory, entry->description);
    strbuf_free(&why);
}

static void (*const writers[])(struct inventory *, const struct catalog_entry *) = {
    [INVENTORY_TEXT] = write_text,
    [INVENTORY_JSON] = write_json,
    [INVENTORY_NAMES] = write_name,
};

static bool refuse_pattern(struct catalog *catalog, const char *pattern, struct error *error)
{
    struct strbuf hint = {0};
    catalog_suggest(catalog, pattern, &hint);
    const char *obstacle = catalog_tracepoint_obstacle(catalog);
    if (!hint.length && obstacle)
        strbuf_printf(&hint, "; tracepoints were not searched: %s", obstacle);
    error_fail(error, "no event matches '%s'%s", pattern, strbuf_text(&hint));
    strbuf_free(&hint);
    return false;
}

bool inventory_write(struct catalog *catalog, const char *pattern, enum inventory_format format,
                     size_t columns, struct strbuf *out, struct error *error)
{
    struct inventory inventory = {.catalog = catalog, .columns = columns, .out = out};
    size_t count, written = 0;
    const struct catalog_entry *entries = catalog_entries(catalog, &count);
    for (size_t i = 0; i < count; i++) {
        if (!pattern || catalog_entry_matches(&entries[i], pattern)) {
            writers[format](&inventory, &entries[i]);
            written++;
        }
    }
    if (written == 0)
        return refuse_pattern(catalog, pattern ? pattern : "", error);
    if (format == INVENTORY_TEXT) {
        end_family(&inventory);
        const char *obstacle = catalog_tracepoint_obstacle(catalog);
        if (obstacle)
            strbuf_printf(out, "No tracepoints: %s\n", obstacle);
    }
    return true;
}
