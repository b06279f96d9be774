#include "cli/help.h"

#include "cli/option_table.h"

#define HELP_COLUMN 28

static void write_option(struct strbuf *out, const struct option_spec *spec)
{
    size_t line_start = out->length;
    if (spec->letter)
        strbuf_printf(out, "  -%c, --%s", spec->letter, spec->name);
    else
        strbuf_printf(out, "      --%s", spec->name);
    if (spec->argument)
        strbuf_printf(out, " %s", spec->argument);
    int width = (int)(out->length - line_start);
    if (width >= HELP_COLUMN) {
        strbuf_putc(out, '\n');
        width = 0;
    }
    strbuf_printf(out, "%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

void help_write(struct strbuf *out)
{
    strbuf_puts(out,
                "Usage: ratetop [OPTION...]                        watch the whole machine\n"
                "       ratetop [OPTION...] -p PID[,PID...]        attach\n"
                "       ratetop [OPTION...] [--] COMMAND [ARG...]  launch\n"
                "       ratetop [OPTION...] --replay FILE\n"
                "       ratetop --list [PATTERN] | --doctor\n\n"
                "A live monitor for Linux performance counters. On screen, ? lists the keys.\n");
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        if (spec->heading)
            strbuf_printf(out, "\n%s:\n", spec->heading);
        write_option(out, spec);
    }
    strbuf_puts(out,
                "\nTIME takes ns us ms s m h d, as in 250ms, 1.5s or 1m30s. Numbers take k M G.\n"
                "Exit status: 0; 1 for a failure; 2 for a usage error; 3 for --expect; or that\n"
                "of a COMMAND that failed by itself. See ratetop(1) for more.\n");
}
