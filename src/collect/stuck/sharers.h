/* Which processes have a file, pipe or socket open, and which of them a sleeper waits for. */
#pragma once

#include "collect/stuck/sleep.h"
#include "os/holders.h"

/* Every descriptor of the machine that we may see. All zeroes is one that was never made. */
struct sharers {
    holder_list index;
    uint64_t made_ns;
};

void sharers_free(struct sharers *sharers);

/*
 * Appends the descriptors whose link ends in the same name as this one. A file has other paths in
 * other mount namespaces, so the caller must tell it from its namesakes.
 */
void sharers_find(struct sharers *sharers, struct sleep *sleep, const char *link,
                  holder_list *found);
/* The same among the descriptors of one process, which takes no index. */
void sharers_find_in(struct sleep *sleep, pid_t pid, const char *link, holder_list *found);

/* What to do where unrelated processes, or a parent and several children, share a descriptor. */
enum sharing {
    SHARED_MEANS_UNKNOWN,
    SHARED_MEANS_PARENT, /* as the workers of a server share its port */
    SHARED_MEANS_ANY,    /* each of them keeps the sleeper waiting */
};

/* Names the owner. A parent has often only failed to close what it handed on to its child. */
void sharers_choose(struct sleep *sleep, enum wait_via via, const holder_list *found,
                    enum sharing sharing);
/* Whether the owner that was found earlier still has that descriptor, and its lock if it had one.
 */
bool sharers_confirm(struct sleep *sleep);
