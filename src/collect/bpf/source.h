/* Exact rows at any rate of switching, from the totals that the kernel keeps for each task. */
#pragma once

#include "collect/context.h"

/* What can be told at no cost. The others fail too where this does. */
bool bpf_source_may_open(const struct os *os, struct error *error);
/* NULL, with the cause and the fix, wherever it cannot serve that context's target. */
struct source *bpf_source_open(struct context *context, const event_list *events,
                               struct error *error);

/* For the self-check: loads the program and tries every hook. */
bool bpf_source_probe(struct error *error);
