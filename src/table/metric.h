/* Named formulas: those of -M, of presets and of the config file. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "model/run.h"

#define METRIC_LIMIT 32
#define METRIC_NAME_LIMIT 32

/*
 * Checks a metric and adds a copy to run->metrics, in place of one of the same name. Appends the
 * events that it needs to `events`, as formula_list_events does.
 */
bool metric_add(struct run_info *run, const struct run_metric *metric, struct strbuf *events,
                struct error *error);
/* The same from "NAME=FORMULA". */
bool metric_add_text(struct run_info *run, const char *definition, struct strbuf *events,
                     struct error *error);
