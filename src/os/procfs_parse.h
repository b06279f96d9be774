/* The text formats of /proc, apart from the files so that they can be tested and fuzzed. */
#pragma once

#include "os/procfs.h"

bool procfs_parse_stat(const char *text, uint64_t tick_ns, struct proc_stat *stat);
bool procfs_parse_status(const char *text, struct proc_status *status);
bool procfs_parse_sched(const char *text, struct proc_sched *sched);
/* Cuts the text up in place. */
void procfs_parse_cgroups(char *text, struct proc_cgroups *cgroups);
bool procfs_parse_machine(const char *text, uint64_t tick_ns, struct proc_machine *machine);
/* The numbers that follow the first `key` in the text. */
bool procfs_parse_field(const char *text, const char *key, uint64_t *numbers, size_t count);
