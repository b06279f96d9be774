/*
 * Text files and directories of procfs, sysfs and their kin, opened through the seam. Paths are
 * printf formats, usually starting with "%s" for one of the seam's roots. Failures are -errno.
 */
#pragma once

#include "base/strbuf.h"
#include "base/vec.h"
#include "os/os.h"

#define FILE_SIZE_LIMIT ((size_t)64 << 20)

typedef VEC(char *) name_list;
typedef VEC(pid_t) pid_list;

int file_open(const struct os *os, int flags, const char *format, ...) PRINTF_LIKE(3, 4);
/* Replaces the content of `out` with the whole file. */
int file_read(const struct os *os, struct strbuf *out, const char *format, ...) PRINTF_LIKE(3, 4);
/* The same for a file that the kernel writes in one piece, which spares the read that finds its
 * end. */
int file_read_record(const struct os *os, struct strbuf *out, const char *format, ...)
    PRINTF_LIKE(3, 4);
int file_read_number(const struct os *os, int64_t *number, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Appends the names of a directory, without those that start with a dot, and sorts the list. */
int file_list_names(const struct os *os, name_list *names, const char *format, ...)
    PRINTF_LIKE(3, 4);
void name_list_free(name_list *names);
/* Replaces the content of `ids` with the names that are numbers, in the kernel's order. */
int file_list_ids(const struct os *os, pid_list *ids, const char *format, ...) PRINTF_LIKE(3, 4);
