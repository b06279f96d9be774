#include "symbol/kallsyms.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/lines.h"
#include "symbol/namesakes.h"

#define LAST_IN_PAGE UINT64_C(0xfff)

/* The list has no sizes: a function ends where the next symbol starts. */
struct module_symbol {
    uint64_t address;
    uint64_t module;  /* a hash of its name */
    const char *name; /* NULL for what is no function */
};

struct reader {
    struct image *image;
    bool hidden;
    bool in_init_code;
    uint64_t address;   /* of the kernel proper's latest symbol: those come sorted */
    struct strbuf name; /* its best name; empty if it is no function */
    VEC(struct module_symbol) module_symbols;
    struct arena module_names;
};

static void take_core_symbol(struct reader *reader, uint64_t address, const char *name, bool code)
{
    if (address < reader->address)
        return;
    if (address > reader->address) {
        symtab_append(&reader->image->functions, reader->address, address,
                      strbuf_text(&reader->name));
        strbuf_clear(&reader->name);
        reader->address = address;
    }
    if (name[0] == '_') {
        /* Start-up code is freed after boot, and its memory is used for other things. */
        bool init_ends = strcmp(name, "_einittext") == 0;
        reader->in_init_code = !init_ends && (reader->in_init_code || !strcmp(name, "_sinittext"));
        code = code && !init_ends && strcmp(name, "_etext") != 0;
    }
    if (code && !reader->in_init_code &&
        (!reader->name.length || symtab_compare_aliases(name, reader->name.bytes) < 0)) {
        strbuf_clear(&reader->name);
        strbuf_puts(&reader->name, name);
    }
}

static bool take_symbol(void *context, char *line)
{
    struct reader *reader = context;
    uint64_t address;
    if (!lines_take_hex(&line, ' ', &address) || !line[0] || line[1] != ' ')
        return true;
    bool code = (line[0] | 0x20) == 't' || (line[0] | 0x20) == 'w';
    if (code && address == 0) {
        reader->hidden = true;
        return false;
    }
    char *name = line + 2, *module = strchr(name, '\t');
    if (name[0] == '$' || name[0] == '.') /* assembler labels inside functions */
        return true;
    code = code && strncmp(name, "__pfx_", 6) != 0; /* padding */
    if (!module) {
        take_core_symbol(reader, address, name, code);
        return true;
    }
    *module++ = '\0';
    /* Generated code comes and goes unannounced, and its successor gets the same address. */
    code = code && strcmp(module, "[bpf]") != 0 && strncmp(module, "[__builtin__", 12) != 0;
    vec_push(&reader->module_symbols,
             (struct module_symbol){address, hash_text(0, module),
                                    code ? arena_strdup(&reader->module_names, name) : NULL});
    return true;
}

static int compare_module_symbols(const void *left, const void *right)
{
    const struct module_symbol *a = left, *b = right;
    if (a->address != b->address)
        return ORDER(a->address, b->address);
    /* Of aliases the last is kept. */
    return a->name && b->name ? symtab_compare_aliases(b->name, a->name) : !b->name - !a->name;
}

static void add_module_functions(struct reader *reader)
{
    vec_sort(&reader->module_symbols, compare_module_symbols);
    const struct module_symbol *symbols = reader->module_symbols.items;
    for (size_t i = 0, count = reader->module_symbols.count; i < count; i++) {
        /* Of a module's last function, only the page that it starts in is surely its own. */
        uint64_t end = u64_sum(symbols[i].address | LAST_IN_PAGE, 1);
        if (i + 1 < count) {
            const struct module_symbol *next = &symbols[i + 1];
            bool adjacent = next->module == symbols[i].module &&
                            next->address - symbols[i].address < 16 * LAST_IN_PAGE;
            end = adjacent ? next->address : u64_min(end, next->address);
        }
        if (symbols[i].name)
            symtab_append(&reader->image->module_functions, symbols[i].address, end,
                          symbols[i].name);
    }
}

void kallsyms_load(struct image *image, int fd)
{
    *image = (struct image){
        .absolute = true, .functions.abbreviates = true, .module_functions.abbreviates = true};
    struct reader reader = {.image = image};
    if (fd >= 0) {
        lines_read(fd, 0, ELF_SECTION_LIMIT, take_symbol, &reader);
        close(fd);
    }
    add_module_functions(&reader);
    namesakes_find(&image->functions, NULL, NULL);
    symtab_seal(&image->functions);
    namesakes_find(&image->module_functions, NULL, NULL);
    symtab_seal(&image->module_functions);
    image->hint = reader.hidden ? "kernel addresses are hidden: run as root, or with CAP_SYSLOG, "
                                  "and set sysctl kernel.kptr_restrict to 1 or less"
                  : image->functions.count ? "generated kernel code, such as BPF programs"
                                           : "/proc/kallsyms cannot be read";
    strbuf_free(&reader.name);
    vec_free(&reader.module_symbols);
    arena_free(&reader.module_names);
}

/* "ext4 999424 1 - Live 0xffffffffc0400000 (OE)" */
static bool take_module(void *context, char *line)
{
    char *size = strchr(line, ' '), *address = strstr(line, " 0x");
    if (!size || !address)
        return true;
    struct kernel_module module = {strtoull(address, NULL, 16), strtoull(size, NULL, 10), ""};
    snprintf(module.name, sizeof module.name, "[%.*s]", (int)u64_min((size_t)(size - line), 60),
             line);
    if (module.start)
        vec_push((module_list *)context, module);
    return true;
}

static int compare_modules(const void *left, const void *right)
{
    const struct kernel_module *a = left, *b = right;
    return ORDER(a->start, b->start);
}

void kallsyms_read_modules(module_list *modules, int fd)
{
    lines_read(fd, 0, ELF_SECTION_LIMIT, take_module, modules);
    vec_sort(modules, compare_modules);
}
