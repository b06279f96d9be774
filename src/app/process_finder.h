/* Finds the processes that -p means: by pid, by name or command line, and their descendants. */
#pragma once

#include "base/map.h"
#include "os/procfs.h"

struct listed_process {
    pid_t pid, ppid;
    char name[PROCFS_NAME_SIZE];
};

/* Set the first two. It never finds ratetop itself, or its held command. */
struct process_finder {
    struct procfs *procfs;
    pid_t command_pid;
    VEC(struct listed_process) all; /* the living, read when first needed */
    pid_list found;                 /* each once */
    struct map is_found;
};

/* Appends `name`, from that task's stat file, with what the kernel cut off. False if that is lost.
 */
bool process_finder_whole_name(const struct procfs *procfs, pid_t pid, const char *name,
                               struct strbuf *out);

bool process_finder_add_pid(struct process_finder *finder, pid_t pid, struct error *error);
bool process_finder_add_named(struct process_finder *finder, const char *name, struct error *error);
/* Those with `text` in their command line, but for the ones that started ratetop. */
bool process_finder_add_matching(struct process_finder *finder, const char *text,
                                 struct error *error);
void process_finder_add_descendants(struct process_finder *finder);
void process_finder_free(struct process_finder *finder);
