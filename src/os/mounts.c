#include "os/mounts.h"

#include <string.h>

#include "os/file.h"

enum {
    FIELD_ROOT = 3,
    FIELD_PLACE = 4,
};

/* The kernel writes a space, tab, newline or backslash in a path as three octal digits. */
static void set_unescaped(struct strbuf *out, const char *field)
{
    strbuf_clear(out);
    for (const char *at = field; *at; at++) {
        if (*at == '\\' && strspn(at + 1, "01234567") >= 3) {
            strbuf_putc(out, (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0')));
            at += 3;
        } else {
            strbuf_putc(out, *at);
        }
    }
}

static bool has_option(char *options, const char *wanted)
{
    for (const char *option; (option = strsep(&options, ","));)
        if (strcmp(option, wanted) == 0)
            return true;
    return false;
}

/* "ID PARENT DEVICE ROOT PLACE OPTIONS [TAG...] - TYPE SOURCE OPTIONS" */
static bool take_mount(char *line, const char *type, const char *option, struct strbuf *place,
                       struct strbuf *root)
{
    const char *fields[FIELD_PLACE + 1];
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        fields[i] = strsep(&line, " ");
    char *rest = line ? strstr(line, " - ") : NULL;
    if (!rest)
        return false;
    rest += strlen(" - ");
    if (strcmp(strsep(&rest, " "), type) != 0)
        return false;
    strsep(&rest, " ");
    if (option && !has_option(rest, option))
        return false;
    set_unescaped(place, fields[FIELD_PLACE]);
    if (root)
        set_unescaped(root, fields[FIELD_ROOT]);
    return true;
}

static bool find(const struct os *os, const char *type, const char *option, struct strbuf *place,
                 struct strbuf *root)
{
    struct strbuf text = {0};
    bool found = false;
    if (file_read(os, &text, "%s/self/mountinfo", os->proc_root) == 0) {
        for (char *rest = text.bytes; rest && !found;)
            found = take_mount(strsep(&rest, "\n"), type, option, place, root);
    }
    strbuf_free(&text);
    return found;
}

bool mounts_find(const struct os *os, const char *type, struct strbuf *place, struct strbuf *root)
{
    return find(os, type, NULL, place, root);
}

bool mounts_find_controller(const struct os *os, const char *controller, struct strbuf *place,
                            struct strbuf *root)
{
    return find(os, "cgroup", controller, place, root);
}
