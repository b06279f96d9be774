/* The text of --help, made from the option table. */
#pragma once

#include "base/strbuf.h"

void help_write(struct strbuf *out);
