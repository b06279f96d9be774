#include "symbol/plt.h"

#include <endian.h>
#include <string.h>
#include <unistd.h>

#include "symbol/name_table.h"

enum {
    STUB_BYTES = 16,
    RELOCATION_LIMIT = 65536,
};

struct stub {
    uint64_t start;
    uint64_t end;
    uint64_t slot;
};

typedef VEC(struct stub) stub_list;

static uint32_t word_at(const unsigned char *code)
{
    uint32_t word;
    memcpy(&word, code, sizeof word);
    return le32toh(word);
}

/* Every form is: perhaps endbr64, perhaps mov $index,%r11d, perhaps bnd, then jmp *slot(%rip). */
static bool decode_x86(const unsigned char *code, size_t size, uint64_t address, uint64_t *slot)
{
    size_t at = size >= 4 && word_at(code) == 0xfa1e0ff3 ? 4 : 0;
    if (at + 6 <= size && code[at] == 0x41 && code[at + 1] == 0xbb)
        at += 6;
    if (at < size && code[at] == 0xf2)
        at++;
    if (at + 6 > size || code[at] != 0xff || code[at + 1] != 0x25)
        return false;
    *slot = address + at + 6 + (uint64_t)(int64_t)(int32_t)word_at(code + at + 2);
    return true;
}

/* Perhaps bti c, then adrp x16, page and ldr x17, [x16, offset]. */
static bool decode_arm64(const unsigned char *code, size_t size, uint64_t address, uint64_t *slot)
{
    size_t at = size >= 4 && word_at(code) == 0xd503245f ? 4 : 0;
    if (at + 8 > size)
        return false;
    uint32_t adrp = word_at(code + at), load = word_at(code + at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return false;
    uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    pages -= (pages & 0x100000) << 1;
    *slot =
        ((address + at) & ~UINT64_C(0xfff)) + (pages << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
    return true;
}

static void find_stubs(const Elf_Data *data, uint64_t address, unsigned machine, stub_list *stubs)
{
    const unsigned char *code = data->d_buf;
    size_t first = stubs->count;
    for (size_t at = 0; at < data->d_size; at += 8) {
        struct stub stub = {address + at, address + u64_min(at + STUB_BYTES, data->d_size), 0};
        if (!(machine == EM_X86_64 ? decode_x86 : decode_arm64)(code + at, data->d_size - at,
                                                                stub.start, &stub.slot))
            continue;
        if (stubs->count > first && stubs->items[stubs->count - 1].end > stub.start)
            stubs->items[stubs->count - 1].end = stub.start;
        vec_push(stubs, stub);
    }
}

struct slots {
    struct map unnamed;   /* from a slot to the index of its stub */
    struct map resolvers; /* from the function that fills a slot to the same */
    uint64_t lowest, highest;
    stub_list stubs;
    struct arena *names;
};

static void name_stub(const struct stub *stub, const char *name, uint32_t name_at,
                      draft_list *drafts)
{
    if (name ? *name != '\0' : name_at != 0)
        vec_push(drafts, (struct symbol_draft){stub->start, stub->end, name, name_at, .plt = true});
}

/* A large program exports megabytes of names and imports only a few, so those are read singly. */
static const char *imported_name(const struct elf_file *file, uint32_t table, size_t index,
                                 struct arena *names)
{
    GElf_Shdr symbols, strings;
    if (!gelf_getshdr(elf_getscn(file->elf, table), &symbols) ||
        !gelf_getshdr(elf_getscn(file->elf, symbols.sh_link), &strings))
        return NULL;
    if (strings.sh_size <= NAME_TABLE_LARGE_BYTES) {
        GElf_Sym symbol;
        return gelf_getsym(elf_file_data(elf_getscn(file->elf, table)), (int)index, &symbol)
                   ? elf_strptr(file->elf, symbols.sh_link, symbol.st_name)
                   : NULL;
    }
    /* The position of its name is a symbol's first field. */
    unsigned char position[4];
    if (pread(file->fd, position, sizeof position,
              (off_t)(symbols.sh_offset + index * symbols.sh_entsize)) != sizeof position)
        return NULL;
    char name[SYMBOL_NAME_LIMIT];
    ssize_t got =
        pread(file->fd, name, sizeof name, (off_t)(strings.sh_offset + word_at(position)));
    return got > 0 ? arena_strndup(names, name, (size_t)got) : NULL;
}

static void read_relocations(const struct elf_file *file, const GElf_Shdr *section,
                             struct slots *slots, draft_list *drafts)
{
    /* Linkers put those that name a symbol last, after what may be millions that do not. */
    size_t entry_size = gelf_fsize(file->elf, ELF_T_RELA, 1, EV_CURRENT);
    uint64_t size = u64_min(section->sh_size, RELOCATION_LIMIT * entry_size);
    Elf_Data *data = elf_getdata_rawchunk(
        file->elf, (int64_t)(section->sh_offset + section->sh_size - size), size, ELF_T_RELA);
    GElf_Rela relocation;
    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
        bool near = relocation.r_offset >= slots->lowest && relocation.r_offset <= slots->highest;
        const struct map_entry *slot = near ? map_find(&slots->unnamed, relocation.r_offset) : NULL;
        if (!slot)
            continue;
        uint64_t stub = slot->number;
        size_t index = GELF_R_SYM(relocation.r_info);
        if (index == 0)
            map_insert(&slots->resolvers, (uint64_t)relocation.r_addend, NULL)->number = stub;
        else
            name_stub(&slots->stubs.items[stub],
                      imported_name(file, section->sh_link, index, slots->names), 0, drafts);
        map_remove(&slots->unnamed, relocation.r_offset);
    }
}

void plt_add_drafts(const struct elf_file *file, draft_list *drafts, struct arena *names)
{
    unsigned machine = elf_file_machine(file);
    if (machine != EM_X86_64 && machine != EM_AARCH64)
        return;
    struct slots slots = {.lowest = UINT64_MAX, .names = names};
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *at = NULL; (at = elf_file_next_section(file, at, &header, &name));) {
        bool holds_stubs = strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0;
        const Elf_Data *data = holds_stubs ? elf_file_data(at) : NULL;
        if (data)
            find_stubs(data, header.sh_addr, machine, &slots.stubs);
    }
    for (size_t i = 0; i < slots.stubs.count; i++) {
        uint64_t slot = slots.stubs.items[i].slot;
        map_insert(&slots.unnamed, slot, NULL)->number = i;
        slots.lowest = u64_min(slots.lowest, slot);
        slots.highest = u64_max(slots.highest, slot);
    }

    size_t function_count = drafts->count;
    for (Elf_Scn *at = NULL; (at = elf_file_next_section(file, at, &header, &name));)
        if (header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC) && slots.unnamed.count)
            read_relocations(file, &header, &slots, drafts);
    for (size_t i = 0; i < function_count && slots.resolvers.count; i++) {
        const struct map_entry *found = map_find(&slots.resolvers, drafts->items[i].start);
        if (found)
            name_stub(&slots.stubs.items[found->number], drafts->items[i].name,
                      drafts->items[i].name_at, drafts);
    }
    map_free(&slots.unnamed);
    map_free(&slots.resolvers);
    vec_free(&slots.stubs);
}
