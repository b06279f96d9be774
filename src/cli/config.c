#include "cli/config.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "cli/argument.h"
#include "cli/option_table.h"
#include "table/metric.h"

#define BLANKS " \t"
#define NO_BREAK_SPACE "\xc2\xa0"

struct reader {
    struct config *config;
    const char *name;
    const char *rest;
    int line;
    int failed_line; /* 0 until `error` is set */
    struct error *error;
    struct preset *preset;   /* of the section being read, once it has a key */
    struct run_info checked; /* the metrics of that section so far, which later ones may name */
};

static size_t length_without_comment(const char *line, size_t length)
{
    for (size_t i = 1; i < length; i++) {
        if (line[i] == '#' && strchr(BLANKS, line[i - 1]))
            return i;
    }
    return length;
}

/* Feeds inih, which would cut a long line in two and join an indented one to the one before. */
static char *next_line(char *buffer, int size, void *context)
{
    struct reader *reader = context;
    if (!*reader->rest || reader->failed_line)
        return NULL;
    reader->line++;
    const char *line = reader->rest + strspn(reader->rest, BLANKS);
    const char *end = line + strcspn(line, "\r\n");
    reader->rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');

    size_t length = strchr("#;", *line) ? 0 : length_without_comment(line, (size_t)(end - line));
    if (length >= (size_t)size) {
        error_usage(reader->error, "the line is longer than %d characters: split it", size - 1);
        reader->failed_line = reader->line;
        return NULL;
    }
    if (*line == '[') {
        reader->preset = NULL;
        run_info_free(&reader->checked);
        reader->checked = (struct run_info){0};
    }
    memcpy(buffer, line, length);
    buffer[length] = '\0';
    for (char *at = buffer; (at = strstr(at, NO_BREAK_SPACE));) /* as pasted from a web page */
        memset(at, ' ', strlen(NO_BREAK_SPACE));
    return buffer;
}

static void add_setting(struct reader *reader, const struct option_spec *spec, const char *argument)
{
    struct config *config = reader->config;
    struct strbuf place = {0};
    strbuf_printf(&place, "%s:%d", reader->name, reader->line);
    vec_push(&config->settings, (struct setting){spec, arena_strdup(config->arena, argument),
                                                 arena_strdup(config->arena, place.bytes)});
    strbuf_free(&place);
}

/* Without the blanks, or one pair of quotes, around it. */
static const char *bare(struct reader *reader, const char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    bool quoted =
        length >= 2 && strchr("'\"", *text) && strchr(text + 1, *text) == text + length - 1;
    return arena_strndup(reader->config->arena, text + quoted, quoted ? length - 2 : length);
}

/* Quotes around a single word are part of the formula: they enclose an odd event name. */
static const char *bare_formula(struct reader *reader, const char *text)
{
    return strchr(text, ' ') ? bare(reader, text) : text;
}

static const char *option_name_of(struct reader *reader, const char *key)
{
    key += strspn(key, "-");
    char *name = arena_copy(reader->config->arena, key, strlen(key) + 1);
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    return strcmp(name, "events") == 0 ? "event" : name;
}

static const struct option_spec *find_key(struct reader *reader, const char *key)
{
    const char *name = option_name_of(reader, key);
    const struct option_spec *spec = option_find(name);
    if (spec && (spec->traits & OPTION_DEFAULT))
        return spec;
    const struct option_spec *nearest = option_nearest(name);
    if (spec)
        error_usage(reader->error, "--%s can only be given on the command line", name);
    else if (nearest)
        error_usage(reader->error, "unknown option '%s'; did you mean %s?", key, nearest->name);
    else
        error_usage(reader->error, "unknown option '%s'; keys are the long names of options", key);
    return NULL;
}

/* "children = no" is --no-children, and "no-children = no" is --children. */
static const struct option_spec *find_opposite(const struct option_spec *spec)
{
    static const char no[] = "no-";
    if (strncmp(spec->name, no, strlen(no)) == 0)
        return option_find(spec->name + strlen(no));
    char name[64];
    snprintf(name, sizeof name, "%s%s", no, spec->name);
    return option_find(name);
}

/* A later "tree = no" undoes an earlier "tree = yes". */
static void withdraw(struct config *config, const struct option_spec *spec)
{
    size_t kept = 0;
    VEC_FOREACH (setting, &config->settings) {
        if (setting->spec != spec)
            config->settings.items[kept++] = *setting;
    }
    config->settings.count = kept;
}

static bool read_option(struct reader *reader, const char *key, const char *value)
{
    const struct option_spec *spec = find_key(reader, key);
    if (!spec)
        return false;
    value = bare(reader, value);
    bool wanted = true;
    if (!spec->argument && !argument_boolean(value, &wanted, reader->error))
        return error_prefix(reader->error, "%s", spec->name);
    if (!wanted) {
        withdraw(reader->config, spec);
        spec = find_opposite(spec);
    }
    if (spec)
        add_setting(reader, spec, value);
    return true;
}

static bool suits_option(const struct option_spec *spec, const char *value)
{
    bool wanted;
    if (!spec->argument)
        return argument_boolean(value, &wanted, NULL);
    if (strpbrk(value, "+*/(") || strstr(value, " - "))
        return false;
    if (isdigit((unsigned char)*value) || (spec->traits & OPTION_COLUMNS))
        return true;
    /* The parsers of the remaining defaults allocate nothing. */
    struct options scratch = {0};
    return (spec->traits & OPTION_DEFAULT) &&
           spec->parse((char *)&scratch + spec->field_offset, value, NULL);
}

/* A metric may have an option's name, as in "syscalls = raw_syscalls:sys_enter", but not its value.
 */
static bool check_is_no_option(struct reader *reader, const char *key, const char *value)
{
    const struct option_spec *spec = option_find(option_name_of(reader, key));
    if (!spec || !suits_option(spec, bare(reader, value)))
        return true;
    return error_usage(reader->error, "%s is an option, but stands among formulas: %s", spec->name,
                       spec->traits & OPTION_DEFAULT ? "move it under [options]"
                                                     : "give it on the command line");
}

static bool read_metric(struct reader *reader, const char *name, const char *formula)
{
    if (!check_is_no_option(reader, name, formula))
        return false;
    struct strbuf definition = {0};
    strbuf_printf(&definition, "%s=%s", name, bare_formula(reader, formula));
    add_setting(reader, option_find("metric"), definition.bytes);
    strbuf_free(&definition);
    return true;
}

static bool read_preset_key(struct reader *reader, const char *name, const char *key,
                            const char *value)
{
    struct presets *presets = reader->config->presets;
    if (!*name)
        return error_usage(reader->error, "the preset has no name: write [preset NAME]");
    if (!reader->preset)
        reader->preset = presets_define(presets, name, "from the config file");
    if (strcasecmp(key, "description") == 0) {
        reader->preset->description = bare(reader, value);
        return true;
    }
    struct preset_part part = {0};
    if (strcasecmp(key, "events") == 0 || strcasecmp(key, "event") == 0) {
        part.events = bare(reader, value);
    } else {
        part.metric = (struct run_metric){key, bare_formula(reader, value)};
        struct strbuf events = {0};
        bool ok = check_is_no_option(reader, key, value) &&
                  metric_add(&reader->checked, &part.metric, &events, reader->error);
        strbuf_free(&events);
        if (!ok)
            return false;
    }
    presets_add_part(presets, reader->preset, &part);
    return true;
}

static bool read_key(struct reader *reader, const char *section, const char *key, const char *value)
{
    static const char preset[] = "preset";
    section = bare(reader, section);
    if (!*section || strcasecmp(section, "options") == 0)
        return read_option(reader, key, value);
    if (strcasecmp(section, "metrics") == 0)
        return read_metric(reader, key, value);
    size_t word_length = strcspn(section, BLANKS);
    if (word_length == strlen(preset) && strncasecmp(section, preset, word_length) == 0)
        return read_preset_key(reader, bare(reader, section + word_length), key, value);
    return error_usage(reader->error,
                       "it is under [%s]; the sections are [options], [metrics] "
                       "and [preset NAME]",
                       section);
}

static int take_key(void *context, const char *section, const char *key, const char *value)
{
    struct reader *reader = context;
    if (!read_key(reader, section, key, value))
        reader->failed_line = reader->line;
    return !reader->failed_line;
}

bool config_parse(struct config *config, const char *name, const struct strbuf *text,
                  struct error *error)
{
    static const char utf8_bom[] = "\xef\xbb\xbf";
    struct reader reader = {
        .config = config, .name = name, .rest = strbuf_text(text), .error = error};
    if (text->length > CONFIG_SIZE_LIMIT)
        return error_usage(error, "%s is no config file: those have at most 64 KiB", name);
    if (strlen(reader.rest) != text->length)
        return error_usage(error, "%s is not UTF-8 text (it may be UTF-16): save it as UTF-8",
                           name);
    if (strncmp(reader.rest, utf8_bom, strlen(utf8_bom)) == 0)
        reader.rest += strlen(utf8_bom);

    int bad_line = ini_parse_stream(next_line, &reader, take_key, &reader);
    run_info_free(&reader.checked);
    if (bad_line && bad_line != reader.failed_line)
        return error_usage(error, "%s:%d: expected 'key = value' or '[section]'", name, bad_line);
    return !reader.failed_line || error_prefix(error, "%s:%d", name, reader.failed_line);
}

static void find_own_file(struct strbuf *path)
{
    const char *base = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    if (base && *base == '/')
        strbuf_printf(path, "%s/ratetop/config.ini", base);
    else if (home && *home)
        strbuf_printf(path, "%s/.config/ratetop/config.ini", home);
}

bool config_load(struct config *config, const char *path, struct error *error)
{
    struct strbuf own = {0}, text = {0};
    if (!path)
        find_own_file(&own);
    const char *name = path ? path : strbuf_text(&own);
    int status = file_read(os_real(), &text, "%s", name);
    /* After su or setpriv, HOME is often another user's. */
    bool has_none = !path && (status == -ENOENT || status == -ENOTDIR || status == -EACCES);
    bool ok = has_none || (status == 0 ? config_parse(config, name, &text, error)
                                       : error_usage(error, "cannot read the config file %s: %s",
                                                     name, strerror(-status)));
    strbuf_free(&own);
    strbuf_free(&text);
    return ok;
}
