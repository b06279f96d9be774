/* The one table of options, behind the command line, the config file, --help, the manuals and the
 * completions. */
#pragma once

#include "cli/option_set.h"

enum option_trait {
    OPTION_DEFAULT = 1 << 0,  /* the config file may set it */
    OPTION_LIVE = 1 << 1,     /* it shapes the measurement, so a replay has no use for it */
    OPTION_SAMPLING = 1 << 2, /* it asks for a profile */
    OPTION_COLUMNS = 1 << 3,  /* it says what to count */
    OPTION_REPLACES = 1 << 4, /* on the command line, it replaces the config file's columns */
    OPTION_LIST = 1 << 5,     /* given again, it accumulates */
    OPTION_TARGET = 1 << 6,   /* given again, the last wins, with a warning */
    OPTION_RUNS = 1 << 7,     /* it needs a COMMAND to run more than once */
};

struct option_spec {
    const char *name;
    char letter; /* or 0 */
    unsigned traits;
    const char *argument; /* its name in the help, or NULL for a flag */
    bool (*parse)(void *field, const char *text, struct error *error);
    size_t field_offset; /* in struct options; 0 for those that take all of it */
    const char *help;
    const char *implied; /* the text that a flag stands for */
    const char *heading; /* of the part of the help that it opens */
    const char *manual;  /* Markdown for the manuals, where they say more than the help */
    const char *values;  /* to complete: words, or a kind such as "@events" */
};

/* Ends with an entry that has no name. */
extern const struct option_spec option_table[];

const struct option_spec *option_find(const char *name);
/* The option whose name is nearest to a mistyped one, or NULL if none is near. */
const struct option_spec *option_nearest(const char *typed);
/* Why the two cannot both be given, or NULL if they can. */
const char *option_conflict(const struct option_spec *a, const struct option_spec *b);
bool option_apply(struct options *options, const struct setting *setting, struct error *error);
/* Puts the setting's option, and its place in the config file, before the message. False. */
bool option_blame(const struct setting *setting, struct error *error);
