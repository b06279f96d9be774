/*
 * The config file: default options, derived columns and presets. It is only ever read, and has no
 * key that names a target, a file to write or a command. docs/reference/usage.md describes it.
 */
#pragma once

#include "cli/option_set.h"

#define CONFIG_SIZE_LIMIT ((size_t)64 << 10)

struct config {
    setting_list settings;   /* the caller's to free */
    struct presets *presets; /* borrowed, and added to, like the next */
    struct arena *arena;
};

/* Reads `path` or, if that is NULL, the user's own file where there is one. */
bool config_load(struct config *config, const char *path, struct error *error);
/* Errors start with "NAME:LINE". */
bool config_parse(struct config *config, const char *name, const struct strbuf *text,
                  struct error *error);
