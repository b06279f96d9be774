/* From the options' names and numbers to a target, and to words for it. */
#pragma once

#include "cli/options.h"

/* `command_pid` is that of a held command, or 0. Free the target even after a failure. */
bool targeting_resolve(const struct os *os, const struct options *options, pid_t command_pid,
                       struct target *target, struct strbuf *description, struct error *error);
void targeting_free(struct target *target);

/* Appends a command that ratetop launches, as far as the options let it be shown. */
void targeting_describe_command(const struct options *options, char *const *command,
                                struct strbuf *out);
