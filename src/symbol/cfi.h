/* One binary's call frame information: how to get from a function's registers to its caller's. */
#pragma once

#include "symbol/machine.h"

enum cfi_step {
    CFI_NO_RULE,
    CFI_OUTERMOST,
    CFI_BEYOND_COPY, /* the caller's frame is not among the copied bytes */
    CFI_BROKEN,      /* the rule needs what the sample lacks */
    CFI_CALLER,      /* the new pc is a return address */
    CFI_INTERRUPTED, /* the new pc is where a signal arrived */
};

struct cfi;

/* Takes the descriptor, which may be negative; the result then has no rules. */
struct cfi *cfi_create(int fd);
/* Both accept NULL. */
void cfi_destroy(struct cfi *cfi);
size_t cfi_bytes(const struct cfi *cfi);

/* Steps out of the function that holds the file offset. */
enum cfi_step cfi_step(struct cfi *cfi, uint64_t offset, struct machine *machine);
