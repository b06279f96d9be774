/*
 * A runtime's jit-PID.dump, as perf specifies it: a growing log of the code that it loads and
 * moves. Its records have times, so an address that was used twice has the right name at each.
 * All zeroes is an empty one.
 */
#pragma once

#include "base/map.h"
#include "base/strbuf.h"
#include "base/vec.h"

#define JIT_DUMP_ENTRY_LIMIT ((size_t)1 << 20)
#define JIT_DUMP_TEXT_LIMIT ((size_t)128 << 20)
#define JIT_DUMP_ANY_TIME 0

struct jit_dump_entry {
    uint64_t start, end;
    uint64_t reach;   /* the highest end among this entry and those before it */
    uint64_t time_ns; /* monotonic; 0 where the runtime uses another clock */
    uint32_t order;   /* in the file */
    uint32_t name_at; /* an empty name stands for code that has moved away */
};

struct jit_dump {
    VEC(struct jit_dump_entry) entries; /* by start */
    struct strbuf names;
    struct map by_index; /* from the runtime's number for some code to its name_at */
    uint64_t read_bytes;
    bool timeless;
    bool dropped; /* some earlier entries */
    bool damaged; /* reading has stopped at read_bytes */
};

/* Reads the records that are new and whole. Past either limit, earlier entries are dropped. */
void jit_dump_read(struct jit_dump *dump, int fd, uint64_t file_size);
/*
 * NULL if there is none, or if the time is JIT_DUMP_ANY_TIME and there have been several. Valid
 * until the dump changes.
 */
const char *jit_dump_name(const struct jit_dump *dump, uint64_t address, uint64_t time_ns);
size_t jit_dump_bytes(const struct jit_dump *dump);
void jit_dump_free(struct jit_dump *dump);
