#include "symbol/go_table.h"

#include <endian.h>
#include <string.h>

enum {
    HEADER_BYTES = 8,      /* the magic, two zeroes, the instruction and pointer sizes */
    TEXT_START_WORD = 2,   /* of the words after those */
    MODULE_TEXT_WORD = 22, /* in runtime.moduledata */
};

/* Which of the header's words hold the offsets of the names and of the functions. */
static const struct layout {
    uint32_t magic;
    int names_word, functions_word; /* 0: they count from the table's start */
    bool relative;                  /* entries are 32-bit offsets, and not addresses */
} layouts[] = {
    {0xfffffffb, 0, 0, false}, /* Go 1.2 */
    {0xfffffffa, 2, 6, false}, /* 1.16 */
    {0xfffffff0, 3, 7, true},  /* 1.18 */
    {0xfffffff1, 3, 7, true},  /* 1.20 */
};

struct table {
    const unsigned char *bytes;
    size_t size;
    const struct layout *layout;
    size_t word_bytes;
    bool damaged;
};

static uint64_t number_at(struct table *table, uint64_t at, size_t width)
{
    uint64_t number = 0;
    if (at > table->size || width > table->size - at)
        table->damaged = true;
    else
        memcpy(&number, table->bytes + at, width);
    return le64toh(number);
}

static uint64_t header_word(struct table *table, int index)
{
    return number_at(table, HEADER_BYTES + (size_t)index * table->word_bytes, table->word_bytes);
}

static bool table_open(struct table *table, const unsigned char *bytes, size_t size)
{
    *table = (struct table){.bytes = bytes, .size = size};
    if (size < HEADER_BYTES || bytes[3] != 0xff || bytes[4] || bytes[5] ||
        (bytes[6] != 1 && bytes[6] != 2 && bytes[6] != 4) || (bytes[7] != 4 && bytes[7] != 8))
        return false;
    table->word_bytes = bytes[7];
    for (size_t i = 0; i < ARRAY_COUNT(layouts); i++)
        if (layouts[i].magic == number_at(table, 0, sizeof(uint32_t)))
            table->layout = &layouts[i];
    return table->layout != NULL;
}

static const char *name_at(struct table *table, uint64_t at)
{
    size_t room = u64_excess(table->size, at);
    /* No user of a draft reads further into a name than this. */
    if (room > SYMBOL_NAME_LIMIT + 1 || (room && memchr(table->bytes + at, '\0', room)))
        return (const char *)table->bytes + at;
    table->damaged = true;
    return NULL;
}

bool go_table_parse(const unsigned char *bytes, size_t size, uint64_t text_start,
                    draft_list *drafts)
{
    struct table table;
    if (!table_open(&table, bytes, size))
        return false;
    const struct layout *layout = table.layout;
    size_t width = layout->relative ? sizeof(uint32_t) : table.word_bytes, first = drafts->count;
    uint64_t count = header_word(&table, 0), base = layout->relative ? text_start : 0;
    uint64_t names = layout->names_word ? header_word(&table, layout->names_word) : 0;
    uint64_t functions = layout->functions_word ? header_word(&table, layout->functions_word) : 0;
    /* Pairs of an entry and the place of its record; then the end of the last function. */
    uint64_t at = layout->functions_word ? functions : HEADER_BYTES + table.word_bytes;
    for (uint64_t i = 0; i < count && !table.damaged; i++, at += 2 * width) {
        uint64_t entry = number_at(&table, at, width),
                 end = number_at(&table, at + 2 * width, width);
        uint64_t record = u64_sum(functions, number_at(&table, at + width, width));
        /* A record starts with its entry again, which shows that the table is what it seems. */
        table.damaged |= number_at(&table, record, width) != entry || end < entry;
        uint64_t name = number_at(&table, u64_sum(record, width), sizeof(uint32_t));
        vec_push(drafts, (struct symbol_draft){.start = u64_sum(base, entry),
                                               .end = u64_sum(base, end),
                                               .name = name_at(&table, u64_sum(names, name))});
    }
    if (table.damaged)
        drafts->count = first;
    return drafts->count > first;
}

/* Some linkers leave a pointer at zero, for the loader to fill in. */
static uint64_t relocated(const struct elf_file *binary, uint64_t address, uint64_t in_file)
{
    Elf_Data *relocations =
        in_file ? NULL : elf_file_data(elf_file_section_of_type(binary, SHT_RELA));
    GElf_Rela relocation;
    for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++)
        if (relocation.r_offset == address && GELF_R_SYM(relocation.r_info) == 0)
            return (uint64_t)relocation.r_addend;
    return in_file;
}

/* 0 if unknown. Where C code is linked in, Go's does not start with .text. */
static uint64_t find_text_start(const struct elf_file *binary, struct table *table,
                                uint64_t table_address)
{
    size_t word = table->word_bytes;
    Elf_Scn *section = elf_file_section(binary, ".go.module"); /* from Go 1.26 */
    const Elf_Data *data = elf_file_data(section);
    GElf_Shdr header;
    if (!data || !gelf_getshdr(section, &header))
        return relocated(binary, table_address + HEADER_BYTES + TEXT_START_WORD * word,
                         header_word(table, TEXT_START_WORD));
    struct table module = {.bytes = data->d_buf, .size = data->d_size};
    return relocated(binary, header.sh_addr + MODULE_TEXT_WORD * word,
                     number_at(&module, MODULE_TEXT_WORD * word, word));
}

static bool search_section(const struct elf_file *binary, const char *name, draft_list *drafts)
{
    Elf_Scn *section = elf_file_section(binary, name);
    const Elf_Data *data = elf_file_data(section);
    GElf_Shdr header;
    if (!data || !gelf_getshdr(section, &header))
        return false;
    int tries_left = 8; /* each may read all that follows */
    for (size_t at = 0; at < data->d_size && tries_left > 0; at += sizeof(uint32_t)) {
        struct table table;
        if (!table_open(&table, (const unsigned char *)data->d_buf + at, data->d_size - at))
            continue;
        tries_left--;
        uint64_t text_start = find_text_start(binary, &table, header.sh_addr + at);
        if ((text_start || !table.layout->relative) &&
            go_table_parse(table.bytes, table.size, text_start, drafts))
            return true;
    }
    return false;
}

void go_table_add_drafts(const struct elf_file *binary, draft_list *drafts)
{
    if (search_section(binary, ".gopclntab", drafts) ||
        search_section(binary, ".data.rel.ro.gopclntab", drafts))
        return;
    /* A C linker merges it with other data. */
    if (elf_file_section(binary, ".go.buildinfo") || elf_file_section(binary, ".note.go.buildid"))
        search_section(binary, ".data.rel.ro", drafts);
}
