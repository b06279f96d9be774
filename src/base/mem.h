/*
 * Allocation that never returns NULL. Running out of memory ends the program with status 1;
 * sizes that come from outside are checked against limits before they get here.
 */
#pragma once

#include "base/common.h"

#define MEM_RESULT __attribute__((returns_nonnull, warn_unused_result))

/* Once, at the start: has large blocks go back to the kernel as soon as they are freed. */
void mem_prepare(void);
/* Where that is allowed, keeps the program's code in memory, however short of it the machine is. */
void mem_lock_code(void);
/* Gives freed memory back to the kernel. It walks every heap, so it is for after large frees. */
void mem_return_unused(void);
/* What to save first when memory runs out, or NULL. Called once, on the thread that failed. */
void mem_on_exhaustion(void (*call)(void *context), void *context);

MEM_RESULT void *mem_zeroed(size_t count, size_t size);
MEM_RESULT void *mem_resize(void *block, size_t count, size_t size);
MEM_RESULT void *mem_copy(const void *bytes, size_t size);
MEM_RESULT char *mem_strdup(const char *text);
MEM_RESULT char *mem_strndup(const char *text, size_t length);
