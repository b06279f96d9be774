/* The one way to the network. Its client library is loaded at the first call, and not before. */
#pragma once

#include "symbol/elf_file.h"

bool debuginfod_is_installed(void);
/* A descriptor of that build's debug file from the servers in DEBUGINFOD_URLS, or negative. */
int debuginfod_fetch(const struct build_id *id);
