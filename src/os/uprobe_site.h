/* One instruction in a file, at which the kernel can put a breakpoint. */
#pragma once

#include "base/vec.h"

struct uprobe_site {
    int fd; /* of the file; borrowed */
    uint64_t offset;
    uint64_t semaphore; /* in the file, of a static probe that has one; or 0 */
    bool emulated;      /* the kernel need not single-step it, so a hit costs one trap, not two */
    uint64_t version;   /* of the file, when the site was found */
};

typedef VEC(struct uprobe_site) uprobe_site_list;

/* Changes when the file is written. */
uint64_t uprobe_file_version(int fd);
/* In a file that was overwritten, a site may be in the middle of an instruction. */
bool uprobe_sites_are_stale(const uprobe_site_list *sites);
