/*
 * A compact table of named address ranges. Neighbours mostly share the start of their names, so
 * each is stored as a difference from the one before. All zeroes is an empty table.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "symbol/demangle.h"
#include "symbol/lexicon.h"

struct symtab_block {
    uint64_t start;
    size_t at; /* in the packed bytes */
};

/* One of several functions that have the very same symbol, as static ones can. */
struct namesake {
    uint64_t start;
    const char *file; /* of its source, or NULL */
    uint32_t number;  /* from 1, among those of that file; 0 if it is the only one there */
};

struct symtab {
    struct strbuf packed;
    VEC(struct symtab_block) blocks;
    size_t count;
    uint64_t end;     /* of the last symbol */
    bool abbreviates; /* for names that are made of words; set it while the table is empty */
    struct lexicon lexicon;
    struct strbuf last_name, new_name; /* as they are stored, while it is being filled */
    VEC(uint32_t) name_hashes;         /* likewise; 0 for what cannot have a namesake */
    VEC(struct namesake) namesakes;    /* by start */
    struct map shown; /* from a symbol's start to its name and signature, once asked for */
    struct arena shown_text;
};

struct symbol {
    uint64_t start;
    uint64_t size;
    const char *signature; /* from symtab_name; NULL if the name says it all */
    char name[SYMBOL_NAME_LIMIT + 1];
};

/* A symbol as a file gives it: in any order, with aliases, perhaps inside another. */
struct symbol_draft {
    uint64_t start;
    uint64_t end;
    const char *name;
    uint32_t name_at;   /* while `name` is NULL: see symbol/name_table.h */
    uint32_t file : 29; /* for the caller to tell its source file by; 0 for none */
    bool unsized : 1;   /* it ends at the next symbol, and at `end` at the latest */
    bool local : 1;
    bool plt : 1; /* it is the stub that calls `name` */
};

typedef VEC(struct symbol_draft) draft_list;

/* Ignores a range that is empty or starts before the end of the last. */
void symtab_append(struct symtab *table, uint64_t start, uint64_t end, const char *name);
/* Sorts the drafts, and appends for each address the innermost symbol under its best name. */
void symtab_append_drafts(struct symtab *table, draft_list *drafts);
/* Ends the filling. namesakes_find must come first, if it is wanted. */
void symtab_seal(struct symtab *table);
void symtab_free(struct symtab *table);

bool symtab_find(const struct symtab *table, uint64_t address, struct symbol *symbol);
/* `index` is below the count. */
void symtab_get(const struct symtab *table, size_t index, struct symbol *symbol);
/* The demangled name, or NULL. It is valid as long as both the table and `symbol`. */
const char *symtab_name(struct symtab *table, uint64_t address, struct symbol *symbol);
size_t symtab_bytes(const struct symtab *table);

/* Negative if `a` is the better of two names for one address: the one that programmers call. */
int symtab_compare_aliases(const char *a, const char *b);
