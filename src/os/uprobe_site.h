/* One instruction in a file, at which the kernel can put a breakpoint. */
#pragma once

#include "base/vec.h"

struct uprobe_site {
    int fd; /* of the file; borrowed */
    uint64_t offset;
    uint64_t semaphore; /* in the file, of a static probe that has one; or 0 */
    bool emulated;      /* the kernel need not single-step it, so a hit costs one trap, not two */
};

typedef VEC(struct uprobe_site) uprobe_site_list;
