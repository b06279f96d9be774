/* Splits an -e argument into names: "a, {b,pmu/x=1,y=2/}:u". */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct typed_name {
    char *name;     /* without stray spaces, and with its group's modifiers */
    uint32_t group; /* numbered from 1; 0 outside braces */
};

typedef VEC(struct typed_name) typed_names;

bool syntax_split(const char *text, typed_names *names, struct error *error);
void typed_names_free(typed_names *names);
