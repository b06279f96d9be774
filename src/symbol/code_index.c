#include "symbol/code_index.h"

#include <dwarf.h>
#include <unistd.h>

#include "symbol/debug_data.h"
#include "symbol/entry_point.h"
#include "symbol/go_table.h"

enum {
    STAPSDT_NOTE_TYPE = 3,
    HIDDEN_VERSION = 0x8000,
    UNSIZED_BYTES = 4096,
    MOST_CODE_BYTES = 1 << 20,
    MOST_SCOPE_DEPTH = 64,
};

bool code_index_open(struct code_index *index, struct code_file *file)
{
    *index = (struct code_index){.file = file};
    if (!code_file_open(file))
        return false;
    index->version = uprobe_file_version(file->fd);
    return elf_file_open(&index->binary, dup(file->fd)) && entry_point_is_native(&index->binary);
}

void code_index_close(struct code_index *index)
{
    elf_file_close(&index->debug);
    elf_file_close(&index->binary);
    vec_free(&index->functions);
    vec_free(&index->probes);
    arena_free(&index->text);
}

/* A function jumps to its cold part, and Go's linker gives its markers the type of functions. */
static bool is_entry(const char *name)
{
    const char *cold = strstr(name, ".cold");
    return *name && !(cold && (!cold[5] || cold[5] == '.')) && strncmp(name, "go:", 3) != 0 &&
           strcmp(name, "go.buildid") != 0 && strcmp(name, "runtime.etext") != 0;
}

static bool add_table(struct code_index *index, const struct elf_file *file, uint32_t type)
{
    Elf_Scn *section = elf_file_section_of_type(file, type);
    Elf_Data *data = elf_file_data(section);
    Elf_Data *versions =
        type == SHT_DYNSYM ? elf_file_data(elf_file_section_of_type(file, SHT_GNU_versym)) : NULL;
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!data || !gelf_getshdr(section, &header))
        return false;
    for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
        unsigned kind = GELF_ST_TYPE(symbol.st_info);
        if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_shndx == SHN_ABS)
            continue;
        const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (!name || !is_entry(name))
            continue;
        GElf_Versym version = 0;
        if (versions)
            gelf_getversym(versions, i, &version);
        const char *at = strchr(name, '@');
        vec_push(&index->functions,
                 (struct function_symbol){
                     .name = at ? arena_strndup(&index->text, name, (size_t)(at - name)) : name,
                     .address = symbol.st_value,
                     .size = symbol.st_size,
                     .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                     .ifunc = kind == STT_GNU_IFUNC,
                     .old_version = at ? at[1] != '@' : (version & HIDDEN_VERSION) != 0,
                 });
    }
    return true;
}

void code_index_read_functions(struct code_index *index)
{
    if (add_table(index, &index->binary, SHT_SYMTAB) ||
        (debug_file_open(&index->debug, &index->binary, &index->file->request.search, ".symtab") &&
         add_table(index, &index->debug, SHT_SYMTAB)))
        return;
    elf_file_close(&index->debug);
    if (debug_file_open_embedded(&index->debug, &index->binary))
        add_table(index, &index->debug, SHT_SYMTAB);
    add_table(index, &index->binary, SHT_DYNSYM);
    draft_list drafts = {0};
    go_table_add_drafts(&index->binary, &drafts);
    VEC_FOREACH (draft, &drafts)
        if (is_entry(draft->name))
            vec_push(&index->functions,
                     (struct function_symbol){.name = draft->name,
                                              .address = draft->start,
                                              .size = draft->end - draft->start});
    index->stripped = !drafts.count;
    vec_free(&drafts);
}

/* A note has three addresses (the probe's, a base, the semaphore's), then three strings. */
static void add_note(struct code_index *index, const char *note, size_t size, uint64_t base)
{
    uint64_t addresses[3];
    if (size <= sizeof addresses || note[size - 1] != '\0')
        return;
    memcpy(addresses, note, sizeof addresses);
    const char *provider = note + sizeof addresses, *name = provider + strlen(provider) + 1;
    uint64_t moved = base ? base - addresses[1] : 0; /* by prelink */
    if (name < note + size && addresses[0])
        vec_push(&index->probes, (struct static_probe){provider, name, addresses[0] + moved,
                                                       addresses[2] ? addresses[2] + moved : 0});
}

void code_index_read_probes(struct code_index *index)
{
    Elf_Data *data = elf_file_data(elf_file_section(&index->binary, ".note.stapsdt"));
    Elf_Scn *base_section = elf_file_section(&index->binary, ".stapsdt.base");
    GElf_Shdr base = {0};
    if (base_section)
        gelf_getshdr(base_section, &base);
    GElf_Nhdr note;
    size_t name_at, body_at;
    for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name_at, &body_at));)
        if (note.n_type == STAPSDT_NOTE_TYPE)
            add_note(index, (const char *)data->d_buf + body_at, note.n_descsz, base.sh_addr);
}

bool code_index_find_offset(const struct code_index *index, uint64_t address, unsigned flag,
                            uint64_t *offset)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(index->binary.elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & flag) && address >= segment.p_vaddr &&
            address - segment.p_vaddr < segment.p_filesz) {
            *offset = address - segment.p_vaddr + segment.p_offset;
            return true;
        }
    }
    return false;
}

void code_index_read_code(const struct code_index *index, uint64_t address, uint64_t size,
                          struct strbuf *code)
{
    uint64_t offset;
    size = size ? u64_min(size, MOST_CODE_BYTES) : UNSIZED_BYTES;
    strbuf_clear(code);
    char *room = strbuf_reserve(code, size);
    ssize_t got = code_index_find_offset(index, address, PF_X, &offset)
                      ? pread(index->file->fd, room, size, (off_t)offset)
                      : 0;
    strbuf_set_length(code, got > 0 ? (size_t)got : 0);
}

static void add_site(uprobe_site_list *sites, struct uprobe_site site)
{
    VEC_FOREACH (known, sites)
        if (known->fd == site.fd && known->offset == site.offset)
            return;
    vec_push(sites, site);
}

const char *code_index_add_entry(const struct code_index *index, uint64_t address, uint64_t size,
                                 uprobe_site_list *sites)
{
    struct strbuf code = {0};
    struct entry_point entry;
    uint64_t offset;
    code_index_read_code(index, address, size, &code);
    const char *why = entry_point_find(elf_file_machine(&index->binary),
                                       (const unsigned char *)code.bytes, code.length, &entry);
    strbuf_free(&code);
    if (!why && code_index_find_offset(index, address, PF_X, &offset))
        add_site(sites, (struct uprobe_site){index->file->fd, offset + entry.distance, 0,
                                             entry.emulated, index->version});
    return why;
}

const char *code_index_add_probe(const struct code_index *index, const struct static_probe *probe,
                                 uprobe_site_list *sites)
{
    struct strbuf code = {0};
    struct uprobe_site site = {.fd = index->file->fd, .emulated = true, .version = index->version};
    code_index_read_code(index, probe->address, sizeof(uint32_t), &code);
    bool marked = entry_point_is_marker(elf_file_machine(&index->binary),
                                        (const unsigned char *)code.bytes, code.length);
    strbuf_free(&code);
    if (!marked || !code_index_find_offset(index, probe->address, PF_X, &site.offset))
        return "its note does not point at a no-op, so a breakpoint there is not safe";
    if (probe->semaphore && !code_index_find_offset(index, probe->semaphore, PF_W, &site.semaphore))
        return "its semaphore is not in the file's data, where the kernel could raise it";
    add_site(sites, site);
    return NULL;
}

static bool is_inlined_as(Dwarf_Die *die, const char *name, struct strbuf *scratch)
{
    Dwarf_Attribute attribute;
    const char *linkage =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    const char *plain = dwarf_diename(die);
    if (!plain)
        return false;
    size_t length = strcspn(plain, "<"), whole = strlen(name);
    if (strcmp(plain, name) == 0 || !memmem(name, whole, plain, length))
        return strcmp(plain, name) == 0;
    if (linkage)
        return demangle(linkage, scratch) && strcmp(scratch->bytes, name) == 0;
    /* A function that is only ever inlined may have no symbol to spell out its scope. */
    return whole > length + 2 && strncmp(name + whole - length - 2, "::", 2) == 0 &&
           strcmp(name + whole - length, plain) == 0;
}

static bool holds_inlined(Dwarf_Die *parent, const char *name, int depth, struct strbuf *scratch)
{
    Dwarf_Die die;
    bool more = depth < MOST_SCOPE_DEPTH && dwarf_child(parent, &die) == 0;
    for (; more; more = dwarf_siblingof(&die, &die) == 0) {
        int tag = dwarf_tag(&die);
        bool inlined = tag == DW_TAG_inlined_subroutine ||
                       (tag == DW_TAG_subprogram && dwarf_func_inline(&die));
        if ((inlined && is_inlined_as(&die, name, scratch)) ||
            holds_inlined(&die, name, depth + 1, scratch))
            return true;
    }
    return false;
}

bool code_index_is_inlined(const struct code_index *index, const char *name, uint64_t limit_bytes)
{
    /* Opening the debug data changes the section headers of the file that it is given. */
    struct elf_file binary;
    if (!elf_file_open(&binary, dup(index->file->fd)))
        return false;
    struct debug_data data;
    struct strbuf scratch = {0};
    bool found = false;
    if (debug_data_open(&data, &binary, &index->file->request.search, DEBUG_FOR_INLINES,
                        limit_bytes)) {
        Dwarf_Die unit;
        for (Dwarf_CU *at = NULL;
             !found && dwarf_get_units(data.dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
            found = holds_inlined(&unit, name, 0, &scratch);
    }
    strbuf_free(&scratch);
    debug_data_close(&data);
    elf_file_close(&binary);
    return found;
}
