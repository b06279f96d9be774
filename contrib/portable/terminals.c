/*
 * The common terminals, for a system without terminfo. ncurses takes compiled descriptions in
 * place of folders in TERMINFO_DIRS. The environment stays as it is, for a launched command.
 */
#include <stdlib.h>
#include <string.h>

#include "base/strbuf.h"
#include "contrib/portable/wrap.h"

WRAP(getenv);

/* The system's own descriptions come first. */
static const char places[] = "/etc/terminfo:/lib/terminfo:/usr/share/terminfo"
#include "terminals.inc"
    ;

char *wrapped_getenv(const char *name)
{
    char *value = real_getenv(name);
    if (strcmp(name, "TERMINFO_DIRS") != 0)
        return value;
    static struct strbuf all; /* ncurses first asks before the painter's thread starts */
    if (all.length == 0)
        strbuf_printf(&all, "%s%s%s", value ? value : "", value ? ":" : "", places);
    return all.bytes;
}
