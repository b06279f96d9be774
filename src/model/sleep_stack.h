/* Where a stuck task sleeps: the entries of a row's FIELD_ASLEEP_AT. All text is untrusted. */
#pragma once

#include "model/frame.h"

#define SLEEP_STACK_SEPARATOR ';'
#define SLEEP_STACK_KERNEL_MARK "_[k]"
#define SLEEP_STACK_CUT "[truncated]"
#define SLEEP_STACK_TEXT_LIMIT 4000

struct sleep_stack {
    /*
     * The innermost named user function outside the C library, or else in it. "" where there is
     * none, as for another user's task.
     */
    const char *function;
    /* As a line of folded stacks: the outermost first, and the kernel's with their mark. */
    const char *frames;
    uint64_t ns;
};

/* It borrows from the entry. */
struct sleep_stack sleep_stack_of(const struct breakdown_entry *entry);
/* Copies its text. */
void row_add_sleep_stack(struct frame *frame, struct row *row, const struct sleep_stack *stack);
/* The one with the most time. Both texts are "" where the row has none. */
struct sleep_stack row_sleep_stack(const struct row *row);
