/* Where the kernel's special file systems are mounted, by mountinfo. */
#pragma once

#include "base/strbuf.h"
#include "os/os.h"

/*
 * The first mount of that type ("cgroup2", "tracefs"): its place, and, unless `root` is NULL, the
 * directory of the file system that shows there. False if there is none.
 */
bool mounts_find(const struct os *os, const char *type, struct strbuf *place, struct strbuf *root);
/* The same for the cgroup v1 tree that has this controller. */
bool mounts_find_controller(const struct os *os, const char *controller, struct strbuf *place,
                            struct strbuf *root);
