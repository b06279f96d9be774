/* Loads the embedded BPF program with a chosen set of hooks. Only this and program.c know libbpf.
 */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"
#include "collect/bpf/records.h"

/* What the names of a hook's programs and maps start with. */
const char *loader_hook_name(enum hook hook);
/* The hook that a program or a map belongs to, or HOOK_COUNT for one that all need. */
enum hook loader_hook_of(const char *name);

/* Fails where loading any program could harm the machine. */
bool loader_check_kernel(struct error *error);
/*
 * `hooks` has a bit for each. The new object shares the maps and variables of `earlier`, which may
 * be NULL. On failure errno says why.
 */
struct bpf_object *loader_load(unsigned hooks, const struct bpf_object *earlier);

/* Maps the object's variables into memory, until munmap. NULL on failure. */
void *loader_map_variables(const struct bpf_object *object, size_t *size);
/* Where a variable is among them. It must exist. */
size_t loader_variable_offset(const struct bpf_object *object, const char *name);
