/* Gives a catalogue the call: and usdt: events of the target's programs and libraries. */
#pragma once

#include "event/catalog.h"
#include "task/target.h"

struct target_code;

/* Reads nothing until a name is asked for. Its arguments must outlive it. `command` may be NULL. */
struct target_code *target_code_create(const struct target *target, char *const *command,
                                       struct catalog *catalog);
/* Accepts NULL. The sites of its events end with it. */
void target_code_destroy(struct target_code *code);
