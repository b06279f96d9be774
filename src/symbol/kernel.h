/* Tells the kernel's modules from the kernel proper, and notices when they change. */
#pragma once

#include "base/hash.h"
#include "symbol/kallsyms.h"
#include "symbol/objects.h"

/* All zeroes until a kernel address is seen. */
#define KERNEL_OBJECT_ID hash_mix(OBJECT_KERNEL, 0)
#define KERNEL_OBJECT_NAME "[kernel]"

struct kernel {
    struct object *core; /* retained; its image names the modules' addresses too */
    module_list modules;
    uint64_t listed_ns;
};

struct object *kernel_locate(struct kernel *kernel, struct objects *objects, uint64_t address);
void kernel_free(struct kernel *kernel);
