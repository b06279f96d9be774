/* A scripted procfs and sysfs: files under a temporary directory, and a seam that points there. */
#pragma once

#include "os/os.h"

struct tree {
    struct os os; /* the real seam, but with ROOT/proc and ROOT/sys; tests may replace its calls */
    char root[64];
    char proc_root[80];
    char sys_root[80];
};

/* These abort if the temporary directory cannot be written. The tree must not be moved. */
void tree_init(struct tree *tree);
void tree_free(struct tree *tree);

/* Paths are from the root ("sys/devices/system/cpu/online"); missing directories are made. */
void tree_write(const struct tree *tree, const char *path, const char *format, ...)
    PRINTF_LIKE(3, 4);
void tree_write_bytes(const struct tree *tree, const char *path, const void *bytes, size_t size);
/* A file, or a directory with all that is in it. */
void tree_remove(const struct tree *tree, const char *path);

/* A cmocka set-up and tear-down that keep a fresh tree in the test's state. */
int tree_setup(void **state);
int tree_teardown(void **state);
