/* --list: the events of this machine, with what each means and whether it opens here. */
#pragma once

#include "event/catalog.h"

enum inventory_format {
    INVENTORY_TEXT,
    INVENTORY_JSON,  /* one object a line */
    INVENTORY_NAMES, /* one name a line and nothing is opened: fast enough for shell completion */
};

/*
 * Appends the events that match `pattern` (all, if it is NULL). Text is wrapped to `columns`, or
 * not at all if that is 0. Fails, with the nearest names, if nothing matches.
 */
bool inventory_write(struct catalog *catalog, const char *pattern, enum inventory_format format,
                     size_t columns, struct strbuf *out, struct error *error);
