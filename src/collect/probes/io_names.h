/* The words for what the probe behind --io reports. */
#pragma once

#include "collect/probes/io_records.h"

/* As outputs have it: "tcp". */
const char *io_kind_word(enum io_kind kind);
/* A path, "127.0.0.1:5432", ":80" or the like, for the caller to free. Untrusted. */
char *io_name_text(const struct io_name *name);
/* The whole device's name, for the caller to free. */
char *io_disk_name(const struct disk_slot *slot);
