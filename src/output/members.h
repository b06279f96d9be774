/* What JSON and CSV write for a set of fields: each number, letter or list under its name. */
#pragma once

#include "base/strbuf.h"
#include "table/reading.h"

enum member_kind {
    MEMBER_NUMBER,
    MEMBER_LETTER,
    MEMBER_CGROUP,  /* the path of the cgroup that the field names */
    MEMBER_ENTRIES, /* of a breakdown */
    MEMBER_PART,    /* the total of one of its parts, which JSON leaves to the reader */
    MEMBER_COMMAND,
};

struct member {
    char name[48]; /* as in formulas */
    enum member_kind kind;
    struct reading reading;
    bool leads; /* the first of its field, which has the field's quality */
};

/* All zeroes is an empty one. */
struct members {
    VEC(struct member) list;
};

/* Appends them in the order of the declarations. */
void members_add(struct members *members, field_set fields);

/* A number's digits, or a letter; empty where there is no value. */
struct units_text member_text(const struct member *member, const struct frame *frame,
                              const struct row *row);
/* For MEMBER_CGROUP; NULL where there is none. Untrusted. */
const char *member_path(const struct member *member, const struct frame *frame,
                        const struct row *row);
/* The members of a key, into an open JSON object. A task gives its name, pid and tid. */
void member_write_key(struct strbuf *out, const struct key_layout *layout, union key key);
/* A breakdown as a JSON array, largest first, or null. */
void member_write_entries(struct strbuf *out, const char *key, enum field_id id,
                          const struct frame *frame, const struct row *row);
