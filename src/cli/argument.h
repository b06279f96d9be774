/* The kinds of value that options, config lines and commands share. Errors are usage errors. */
#pragma once

#include "base/error.h"
#include "collect/collector.h"

#define ARGUMENT_LEAST_INTERVAL_NS (10 * NS_PER_MS)

/* The word for each enum source_kind, and then NULL. */
extern const char *const argument_sources[];

/* The index of `text` among `words`, which end with NULL, in any letter case. */
bool argument_choice(const char *text, const char *const *words, size_t *index,
                     struct error *error);
bool argument_boolean(const char *text, bool *value, struct error *error);
/* A whole number from 1 up. */
bool argument_positive(const char *text, uint64_t *number, struct error *error);
/* A process or thread id. */
bool argument_id(const char *text, int32_t *id, struct error *error);
bool argument_interval(const char *text, uint64_t bare_unit_ns, uint64_t *ns, struct error *error);
/* A number of events or, for a clock, ns or a TIME. */
bool argument_period(const char *text, bool of_clock, uint64_t *period, struct error *error);
bool argument_call_graph(const char *text, enum call_graph *call_graph, struct error *error);
/* A command's words, which end with NULL. Quotes and backslashes work as in a shell. */
char **argument_words(const char *text, struct arena *arena, struct error *error);

bool argument_is_digits(const char *text);
/* Whether a path is "-", which stands for stdin or stdout. Accepts NULL. */
bool argument_is_stream(const char *path);
