#include "symbol/image.h"

#include <string.h>

#include "symbol/debuginfod.h"
#include "symbol/go_table.h"
#include "symbol/name_table.h"
#include "symbol/namesakes.h"
#include "symbol/plt.h"

/* An STT_FILE symbol, which names the source of the local symbols after it. */
struct source_file {
    const char *name; /* NULL while it is only in the file */
    uint32_t name_at;
    const char *kept; /* a copy that lasts as long as the table, once it is needed */
};

/* What the symbol tables of a binary add up to. */
struct gathered {
    draft_list drafts;
    VEC(struct source_file) files;
    struct name_table in_file; /* of one table at most: an embedded one is in memory */
    struct symtab *table;
};

struct elf_symbols {
    Elf *handle; /* of its own for a large table, since libelf keeps what it reads until the end */
    Elf_Data *entries;
    const char *names; /* NULL if they stay in the file */
    uint64_t names_size;
};

static bool elf_symbols_open(struct elf_symbols *symbols, const struct elf_file *file,
                             Elf_Scn *section, struct name_table *in_file)
{
    GElf_Shdr header, strings;
    *symbols = (struct elf_symbols){0};
    if (!section || !gelf_getshdr(section, &header) ||
        !gelf_getshdr(elf_getscn(file->elf, header.sh_link), &strings))
        return false;
    if (file->fd >= 0 && strings.sh_type == SHT_STRTAB && !(strings.sh_flags & SHF_COMPRESSED) &&
        strings.sh_size > NAME_TABLE_LARGE_BYTES) {
        symbols->handle = elf_begin(file->fd, ELF_C_READ, NULL);
        symbols->entries = elf_file_data(elf_getscn(symbols->handle, elf_ndxscn(section)));
        symbols->names_size = strings.sh_size;
        if (symbols->entries)
            *in_file = (struct name_table){file->fd, strings.sh_offset, strings.sh_size};
        else
            elf_end(symbols->handle);
        return symbols->entries != NULL;
    }
    const Elf_Data *names = elf_file_data(elf_getscn(file->elf, header.sh_link));
    if (!names)
        return false;
    *symbols = (struct elf_symbols){NULL, elf_file_data(section), names->d_buf, names->d_size};
    return symbols->entries && symbols->names[symbols->names_size - 1] == '\0';
}

static bool has_name(const struct elf_symbols *symbols, const GElf_Sym *symbol)
{
    return symbol->st_name && symbol->st_name < symbols->names_size &&
           (!symbols->names || symbols->names[symbol->st_name]);
}

/* The end of the code section that holds the symbol, or 0. */
static uint64_t code_end(const struct elf_file *file, const GElf_Sym *symbol)
{
    GElf_Shdr header;
    if (symbol->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &header) ||
        !(header.sh_flags & SHF_EXECINSTR) || symbol->st_value < header.sh_addr)
        return 0;
    return header.sh_addr + header.sh_size;
}

static bool add_functions(const struct elf_file *file, uint32_t table_type, struct gathered *all)
{
    draft_list *drafts = &all->drafts;
    struct elf_symbols symbols;
    if (!elf_symbols_open(&symbols, file, elf_file_section_of_type(file, table_type),
                          &all->in_file))
        return false;
    uint64_t thumb_bit = elf_file_machine(file) == EM_ARM;
    size_t first = drafts->count;
    size_t source = 0;
    bool has_locals = false;
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(symbols.entries, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        struct symbol_draft draft = {.start = symbol.st_value & ~thumb_bit,
                                     .name_at = symbol.st_name,
                                     .unsized = symbol.st_size == 0,
                                     .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL};
        if (type == STT_FILE && has_name(&symbols, &symbol)) {
            const char *name = symbols.names ? symbols.names + symbol.st_name : NULL;
            vec_push(&all->files, (struct source_file){name, symbol.st_name, NULL});
            source = all->files.count;
        } else if (type == STT_FILE) {
            source = 0;
        }
        draft.file = draft.local ? (uint32_t)source : 0;
        bool function = type == STT_FUNC || type == STT_GNU_IFUNC;
        bool assembly = type == STT_NOTYPE && (!draft.local || !draft.unsized);
        if (!has_name(&symbols, &symbol) || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_shndx == SHN_ABS || !(function || assembly))
            continue;
        draft.name = symbols.names ? symbols.names + symbol.st_name : NULL;
        has_locals |= draft.local && function;
        draft.end = draft.unsized ? code_end(file, &symbol) : u64_sum(draft.start, symbol.st_size);
        if (draft.end > draft.start)
            vec_push(drafts, draft);
    }
    elf_end(symbols.handle);
    /* Where local functions are missing, one without a size would seem to cover them. */
    for (size_t i = drafts->count; i > first && !has_locals; i--)
        if (drafts->items[i - 1].unsized)
            vec_remove_unordered(drafts, i - 1);
    return true;
}

static int compare_to_draft(const void *key, const void *item)
{
    return ORDER(*(const uint64_t *)key, ((const struct symbol_draft *)item)->start);
}

static const char *find_source_file(void *context, uint64_t start)
{
    struct gathered *all = context;
    const struct symbol_draft *draft =
        bsearch(&start, all->drafts.items, all->drafts.count, sizeof *draft, compare_to_draft);
    if (!draft || !draft->file)
        return NULL;
    struct source_file *file = &all->files.items[draft->file - 1];
    struct arena *arena = &all->table->shown_text;
    if (!file->kept)
        file->kept = file->name
                         ? arena_strndup(arena, file->name, strnlen(file->name, SYMBOL_NAME_LIMIT))
                         : name_table_read(&all->in_file, file->name_at, arena);
    return file->kept;
}

static void load_functions(struct image *image, const struct elf_file *binary,
                           const struct debug_search *search)
{
    struct gathered all = {.table = &image->functions};
    struct elf_file debug = {0};
    if (!add_functions(binary, SHT_SYMTAB, &all) &&
        !(debug_file_open(&debug, binary, search, ".symtab") &&
          add_functions(&debug, SHT_SYMTAB, &all))) {
        image->stripped = true;
        elf_file_close(&debug);
        if (debug_file_open_embedded(&debug, binary))
            add_functions(&debug, SHT_SYMTAB, &all);
        add_functions(binary, SHT_DYNSYM, &all);
        go_table_add_drafts(binary, &all.drafts);
        function_starts_read(&image->starts, binary);
    }
    struct arena stub_names = {0};
    plt_add_drafts(binary, &all.drafts, &stub_names);
    name_table_append_drafts(&all.in_file, all.table, &all.drafts);
    namesakes_find(all.table, find_source_file, &all);
    symtab_seal(all.table);
    vec_free(&all.drafts);
    vec_free(&all.files);
    arena_free(&stub_names);
    elf_file_close(&debug);
}

static const char *stripped_hint(const struct debug_search *search)
{
    if (!search->debuginfod)
        return "stripped: install its -dbgsym or -debuginfo package, or use --debuginfod";
    return debuginfod_is_installed()
               ? "stripped, and DEBUGINFOD_URLS had no match: install its debug symbols"
               : "stripped, and libdebuginfod cannot be loaded: install its debug symbols";
}

void image_load(struct image *image, int fd, const struct debug_search *search)
{
    *image = (struct image){.hint = "the file is damaged, or is not an ELF binary"};
    struct elf_file binary;
    if (!elf_file_open(&binary, fd))
        return;
    elf_file_segments(&binary, &image->segments);
    if (image->segments.count) {
        load_functions(image, &binary, search);
        image->hint = image->stripped ? stripped_hint(search) : "no symbol covers these addresses";
    }
    elf_file_close(&binary);
}

const char *image_name(struct image *image, uint64_t offset, struct symbol *symbol)
{
    uint64_t address = offset;
    symbol->signature = NULL;
    if (!image->absolute && !segments_find_address(&image->segments, offset, &address))
        return NULL;
    const char *name = symtab_name(&image->functions, address, symbol);
    return name ? name : symtab_name(&image->module_functions, address, symbol);
}

bool image_find_start(const struct image *image, uint64_t offset, uint64_t *start)
{
    uint64_t address;
    struct symbol named;
    /* Code that has no rule of its own would seem to be part of a named function before it. */
    return segments_find_address(&image->segments, offset, &address) &&
           function_starts_find(&image->starts, address, start) &&
           !symtab_find(&image->functions, *start, &named);
}

size_t image_bytes(const struct image *image)
{
    return symtab_bytes(&image->functions) + symtab_bytes(&image->module_functions) +
           image->starts.distances.count * sizeof(int32_t);
}

void image_free(struct image *image)
{
    vec_free(&image->segments);
    vec_free(&image->starts.distances);
    symtab_free(&image->functions);
    symtab_free(&image->module_functions);
    *image = (struct image){0};
}
