/* The few lines about the whole run that stay on the terminal after a screen has closed. */
#pragma once

#include "base/strbuf.h"
#include "model/run.h"

void recap_write(struct strbuf *out, const struct run_info *run, const struct frame *summary,
                 bool ascii);
