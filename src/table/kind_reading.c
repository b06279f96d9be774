#include "table/kind_reading.h"

#include <string.h>
#include <strings.h>

enum row_kind_id kind_reading_find(const char *name)
{
    for (enum row_kind_id kind = 0; row_kind_exists(kind); kind++) {
        size_t length = strlen(row_kind_table[kind].name);
        if (strncasecmp(name, row_kind_table[kind].name, length) == 0 && name[length] == '.')
            return kind;
    }
    return ROW_KIND_LIMIT;
}

bool kind_reading_refuse(const char *name, enum row_kind_id kind, struct error *error)
{
    struct strbuf known = {0};
    FIELD_FOREACH (id, fields_common(row_kind_fields(kind), fields_of_owner(OWNER_ROW))) {
        const struct field *field = &field_table[id];
        const char *names[] = {field->name, field->percent_name, field->mean_name};
        for (size_t i = 0; i < ARRAY_COUNT(names) && field->unit != UNIT_CGROUP; i++)
            if (names[i])
                strbuf_printf(&known, "%s%s", known.length ? ", " : "", strchr(names[i], '.') + 1);
    }
    error_usage(error, "no number '%.60s'; %s have: %s", name, row_kind_table[kind].name,
                known.length ? strbuf_text(&known) : "none for formulas");
    strbuf_free(&known);
    return false;
}
