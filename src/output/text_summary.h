/* The end of the text output: for each event its total, both rates and their spread. */
#pragma once

#include "output/config.h"
#include "output/spread.h"

/* `columns` are the summary's, under the view that `spreads` were gathered with. */
void text_summary_write(struct strbuf *out, const struct columns *columns,
                        const struct spreads *spreads, const struct output_config *config);
