/* Answers looks, one at a time, and keeps the lists of the machine that several of them need. */
#pragma once

#include "collect/stuck/look.h"
#include "os/os.h"

struct inspector;

struct inspector *inspector_create(const struct os *os);
void inspector_destroy(struct inspector *inspector);

/* Can hang on the task's memory. */
void inspector_answer(struct inspector *inspector, struct look *look);
/* Frees the lists, which are as large as the machine. */
void inspector_rest(struct inspector *inspector);
