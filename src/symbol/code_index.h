/*
 * What can be probed in one file: its functions under all their names, and its static probes.
 * A symtab keeps one name for an address, and also names what is no function's entry.
 */
#pragma once

#include "base/arena.h"
#include "base/strbuf.h"
#include "os/uprobe_site.h"
#include "symbol/code_files.h"

struct function_symbol {
    const char *name; /* as in the file, without a version */
    uint64_t address;
    uint64_t size;
    bool local;
    bool ifunc;       /* the address is that of a resolver */
    bool old_version; /* only programs that were linked long ago call it */
};

struct static_probe {
    const char *provider, *name;
    uint64_t address;
    uint64_t semaphore; /* its address, or 0 */
};

struct code_index {
    struct code_file *file;
    struct elf_file binary, debug;
    uint64_t version; /* see uprobe_file_version */
    bool stripped;
    VEC(struct function_symbol) functions;
    VEC(struct static_probe) probes;
    struct arena text;
};

/* Fails for a file that cannot be read, or is for another machine. Close it in any case. */
bool code_index_open(struct code_index *index, struct code_file *file);
void code_index_read_functions(struct code_index *index);
void code_index_read_probes(struct code_index *index);
void code_index_close(struct code_index *index);

/* `flag` is PF_X or PF_W: what the segment that holds the address must allow. */
bool code_index_find_offset(const struct code_index *index, uint64_t address, unsigned flag,
                            uint64_t *offset);
/* Replaces `code` with up to `size` bytes from that address, or with none. */
void code_index_read_code(const struct code_index *index, uint64_t address, uint64_t size,
                          struct strbuf *code);
/* Both return NULL, or why it cannot be probed. A size of 0 is unknown. */
const char *code_index_add_entry(const struct code_index *index, uint64_t address, uint64_t size,
                                 uprobe_site_list *sites);
const char *code_index_add_probe(const struct code_index *index, const struct static_probe *probe,
                                 uprobe_site_list *sites);

/* Whether the file's DWARF, if it has at most that many bytes, shows the function inlined. */
bool code_index_is_inlined(const struct code_index *index, const char *name, uint64_t limit_bytes);
