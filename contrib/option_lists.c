/*
 * Prints a manual or a completion script with its lists of options made afresh from the option
 * table. A list stands between a line with "BEGIN options" and one with "END options". In a manual,
 * the first names the part of the help that the list holds. `make option-lists` runs it.
 */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/option_table.h"

#define BEGIN "BEGIN options"
#define END "END options"

/* How each shell completes the kinds of value that the table names. */
static const struct kind {
    const char *name, *bash, *zsh, *fish;
} kinds[] = {
    {"@pids", "ps -e -o pid=", "_pids", "(__fish_complete_pids)"},
    {"@users", "compgen -u", "_users", "(__fish_complete_users)"},
    {"@cgroups", NULL, "_files -W /sys/fs/cgroup -/", NULL},
    {"@events", "\"$1\" --list-names 2>/dev/null", "_ratetop_events", "(__ratetop_events)"},
    {"@sampled", "echo off-cpu && \"$1\" --list-names 2>/dev/null", "_ratetop_sample_events",
     "off-cpu (__ratetop_events)"},
};

static const struct kind *kind_of(const struct option_spec *spec)
{
    for (size_t i = 0; spec->values && i < ARRAY_COUNT(kinds); i++) {
        if (strcmp(spec->values, kinds[i].name) == 0)
            return &kinds[i];
    }
    return NULL;
}

static bool takes_file(const struct option_spec *spec)
{
    return spec->argument && strcmp(spec->argument, "FILE") == 0;
}

static void print_words(const struct option_spec *spec)
{
    if (strcmp(spec->values, "@presets") != 0) {
        fputs(spec->values, stdout);
        return;
    }
    struct presets presets;
    presets_init(&presets);
    VEC_FOREACH (preset, &presets.list)
        printf("%s%s", preset == presets.list.items ? "" : " ", preset->name);
    presets_free(&presets);
}

/* Within single quotes, with a backslash before each of `special`. */
static void print_quoted(const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static const char *manual_text(const struct option_spec *spec)
{
    return spec->manual ? spec->manual : spec->help;
}

/* Turns `code` bold, and leaves of a link only its words. */
static void print_roff(const char *text)
{
    bool in_code = false;
    for (; *text; text++) {
        if (*text == '`')
            fputs((in_code = !in_code) ? "\\fB" : "\\fR", stdout);
        else if (*text == ']' && text[1] == '(')
            text = strchr(text, ')');
        else if (*text == '-' || *text == '\'')
            fputs(*text == '-' ? "\\-" : "\\(aq", stdout);
        else if (*text != '[' || !strstr(text, "]("))
            putchar(*text);
    }
}

static void print_man(const struct option_spec *spec)
{
    puts(".TP");
    if (spec->letter)
        printf("\\fB\\-%c\\fR, ", spec->letter);
    fputs("\\fB\\-\\-", stdout);
    print_roff(spec->name);
    fputs("\\fR", stdout);
    if (spec->argument)
        printf(" \\fI%s\\fR", spec->argument);
    putchar('\n');
    const char *text = manual_text(spec);
    if (islower((unsigned char)*text))
        putchar(toupper((unsigned char)*text++));
    print_roff(text);
    puts(".");
}

static void print_markdown(const struct option_spec *spec)
{
    if (spec->heading)
        puts("\n| Option | Meaning |\n|---|---|");
    fputs("| ", stdout);
    if (spec->letter)
        printf("`-%c`, ", spec->letter);
    const char *text = manual_text(spec);
    printf("`--%s%s%s` | %c%s |\n", spec->name, spec->argument ? " " : "",
           spec->argument ? spec->argument : "", toupper((unsigned char)*text), text + 1);
    if (spec[1].heading || !spec[1].name)
        putchar('\n');
}

static void print_bash(const struct option_spec *spec)
{
    fputs("    ", stdout);
    if (spec->letter)
        printf("-%c ", spec->letter);
    printf("--%s\n", spec->name);
}

static void print_bash_flag(const struct option_spec *spec)
{
    if (!spec->argument)
        print_bash(spec);
}

static void print_bash_valued(const struct option_spec *spec)
{
    if (spec->argument)
        print_bash(spec);
}

static void print_bash_values(const struct option_spec *spec)
{
    const struct kind *kind = kind_of(spec);
    if (!spec->values || (kind && !kind->bash))
        return;
    fputs("    ", stdout);
    if (spec->letter)
        printf("-%c | ", spec->letter);
    printf("--%s) %s", spec->name, kind ? kind->bash : "echo ");
    if (!kind)
        print_words(spec);
    puts(" ;;");
}

static void print_zsh(const struct option_spec *spec)
{
    bool repeats = spec->traits & OPTION_LIST;
    const char *plus = spec->argument ? "+" : "", *equals = spec->argument ? "=" : "";
    if (!spec->letter)
        printf("    '%s--%s%s[", repeats ? "*" : "", spec->name, equals);
    else if (repeats)
        printf("    '*'{-%c%s,--%s%s}'[", spec->letter, plus, spec->name, equals);
    else
        printf("    '(-%c --%s)'{-%c%s,--%s%s}'[", spec->letter, spec->name, spec->letter, plus,
               spec->name, equals);
    print_quoted(spec->help, ":[]$");
    putchar(']');
    if (spec->argument) {
        const struct kind *kind = kind_of(spec);
        putchar(':');
        print_quoted(spec->argument, ":");
        printf(":%s", kind ? kind->zsh : takes_file(spec) ? "_files" : spec->values ? "(" : " ");
        if (spec->values && !kind) {
            print_words(spec);
            putchar(')');
        }
    }
    puts("'");
}

static void print_fish(const struct option_spec *spec)
{
    const struct kind *kind = kind_of(spec);
    fputs("complete -c ratetop", stdout);
    if (spec->letter)
        printf(" -s %c", spec->letter);
    printf(" -l %s%s", spec->name, takes_file(spec) ? " -rF" : spec->argument ? " -x" : "");
    if (kind && kind->fish) {
        printf(" -a '%s'", kind->fish);
    } else if (spec->values && !kind) {
        fputs(" -a '", stdout);
        print_words(spec);
        putchar('\'');
    }
    fputs(" -d '", stdout);
    print_quoted(spec->help, "");
    puts("'");
}

/* `request` is what follows BEGIN: a format and, for a manual, a heading. */
static bool print_list(const char *request)
{
    static const struct {
        const char *name;
        void (*print)(const struct option_spec *spec);
        bool by_heading;
    } formats[] = {
        {" man:", print_man, true},
        {" markdown:", print_markdown, true},
        {" bash flags", print_bash_flag, false},
        {" bash valued", print_bash_valued, false},
        {" bash values", print_bash_values, false},
        {" zsh", print_zsh, false},
        {" fish", print_fish, false},
    };
    bool printed = false;
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
        if (strncmp(request, formats[i].name, strlen(formats[i].name)) != 0)
            continue;
        const char *heading = "";
        for (const struct option_spec *spec = option_table; spec->name; spec++) {
            heading = spec->heading ? spec->heading : heading;
            if (!formats[i].by_heading || strstr(request, heading)) {
                formats[i].print(spec);
                printed = true;
            }
        }
    }
    return printed;
}

int main(void)
{
    char *line = NULL;
    size_t room = 0;
    bool in_list = false, ok = true;
    while (ok && getline(&line, &room, stdin) > 0) {
        in_list = in_list && !strstr(line, END);
        if (in_list)
            continue;
        fputs(line, stdout);
        const char *begin = strstr(line, BEGIN);
        in_list = begin != NULL;
        ok = !begin || print_list(begin + strlen(BEGIN));
    }
    free(line);
    if (in_list)
        fputs(ok ? "a list has no end\n" : "a list has an unknown format or heading\n", stderr);
    return in_list || fflush(stdout) != 0;
}
