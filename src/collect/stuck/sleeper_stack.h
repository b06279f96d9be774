/* The call stack of a task that does not run: from a copy of its memory to named frames. */
#pragma once

#include "collect/stuck/look.h"
#include "model/sleep_stack.h"
#include "symbol/symbols.h"

/* What /proc does not tell of a sleeper's registers. Only BPF can read them; else they are 0. */
struct frame_registers {
    uint64_t frame_pointer;
    uint64_t return_address; /* where the architecture keeps one in a register */
};

struct sleeper_stack;

/* Takes the copy's contents. */
struct sleeper_stack *sleeper_stack_create(struct stack_copy *copy, pid_t pid,
                                           struct frame_registers registers);
/* Accepts NULL. */
void sleeper_stack_destroy(struct sleeper_stack *stack);

/*
 * Goes as far as the symbols that have loaded allow; call it again until it returns true.
 * `followed` says that records keep the symbols' view of that process up to date.
 */
bool sleeper_stack_name(struct sleeper_stack *stack, struct symbols *symbols, bool followed);
bool sleeper_stack_is_named(const struct sleeper_stack *stack);

/* These two are for a stack that is named. The text is borrowed. */
struct sleep_stack sleeper_stack_text(const struct sleeper_stack *stack);
/* Returns its index among that profile's stacks. */
uint32_t sleeper_stack_add_to(const struct sleeper_stack *stack, struct profile *profile);
