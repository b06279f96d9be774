#include "symbol/elf_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>

void elf_file_prepare(void)
{
    elf_version(EV_CURRENT);
}

static bool keep_if_elf(struct elf_file *file)
{
    GElf_Ehdr header;
    if (file->elf && elf_kind(file->elf) == ELF_K_ELF && gelf_getehdr(file->elf, &header))
        return true;
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    free(file->memory);
    *file = (struct elf_file){0};
    return false;
}

bool elf_file_open(struct elf_file *file, int fd)
{
    *file = (struct elf_file){.fd = fd, .elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL)};
    return keep_if_elf(file);
}

bool elf_file_open_memory(struct elf_file *file, void *memory, size_t size)
{
    *file = (struct elf_file){.fd = -1, .memory = memory, .elf = elf_memory(memory, size)};
    return keep_if_elf(file);
}

void elf_file_detach(struct elf_file *file)
{
    if (file->elf && file->fd >= 0) {
        elf_cntl(file->elf, ELF_C_FDDONE);
        close(file->fd);
        file->fd = -1;
    }
}

void elf_file_close(struct elf_file *file)
{
    elf_file_detach(file);
    elf_end(file->elf);
    free(file->memory);
    *file = (struct elf_file){0};
}

Elf_Scn *elf_file_next_section(const struct elf_file *file, Elf_Scn *after, GElf_Shdr *header,
                               const char **name)
{
    size_t names;
    if (!file->elf || elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    while ((after = elf_nextscn(file->elf, after))) {
        if (gelf_getshdr(after, header) && header->sh_type != SHT_NOBITS &&
            (*name = elf_strptr(file->elf, names, header->sh_name)))
            break;
    }
    return after;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    const char *found;
    Elf_Scn *section = NULL;
    do
        section = elf_file_next_section(file, section, &header, &found);
    while (section && strcmp(found, name) != 0);
    return section;
}

Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type)
{
    GElf_Shdr header;
    const char *name;
    Elf_Scn *section = NULL;
    do
        section = elf_file_next_section(file, section, &header, &name);
    while (section && header.sh_type != type);
    return section;
}

Elf_Data *elf_file_data(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || header.sh_size > ELF_SECTION_LIMIT)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf && data->d_size ? data : NULL;
}

unsigned elf_file_machine(const struct elf_file *file)
{
    GElf_Ehdr header;
    return gelf_getehdr(file->elf, &header) ? header.e_machine : EM_NONE;
}

struct build_id elf_file_build_id(const struct elf_file *file)
{
    struct build_id id = {0};
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &bytes);
    if (size > 1 && (size_t)size <= sizeof id.bytes) {
        id.size = (size_t)size;
        memcpy(id.bytes, bytes, id.size);
    }
    return id;
}

void elf_file_segments(const struct elf_file *file, segment_list *segments)
{
    GElf_Phdr header;
    for (int i = 0; i < PN_XNUM && gelf_getphdr(file->elf, i, &header); i++)
        if (header.p_type == PT_LOAD && (header.p_flags & PF_X))
            vec_push(segments, (struct segment){header.p_offset, header.p_filesz, header.p_vaddr});
}

bool segments_find_address(const segment_list *segments, uint64_t offset, uint64_t *address)
{
    VEC_FOREACH (segment, segments) {
        if (offset >= segment->offset && offset - segment->offset < segment->size) {
            *address = segment->address + (offset - segment->offset);
            return true;
        }
    }
    return false;
}
