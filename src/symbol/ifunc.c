#include "symbol/ifunc.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbol/function_starts.h"

#define ELSEWHERE "it is an ifunc that leads out of its file, as into the vDSO"

enum {
    X86_LEA_BYTES = 7,
};

/* The address of the slot that the dynamic linker fills with the resolver's answer, or 0. */
static uint64_t find_slot(const struct elf_file *binary, uint64_t resolver)
{
    uint64_t wanted =
        elf_file_machine(binary) == EM_X86_64 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE;
    GElf_Shdr header;
    const char *name;
    for (Elf_Scn *at = NULL; (at = elf_file_next_section(binary, at, &header, &name));) {
        Elf_Data *data = header.sh_type == SHT_RELA ? elf_file_data(at) : NULL;
        GElf_Rela entry;
        for (int i = 0; data && gelf_getrela(data, i, &entry); i++)
            if (GELF_R_TYPE(entry.r_info) == wanted && (uint64_t)entry.r_addend == resolver)
                return entry.r_offset;
    }
    return 0;
}

static bool ask_process(const struct code_index *index, uint64_t resolver, uint64_t *address)
{
    const struct binary_request *request = &index->file->request;
    const struct mapping *mapping = &request->place.mapping;
    uint64_t slot = mapping->length ? find_slot(&index->binary, resolver) : 0, offset, chosen;
    if (!slot || !code_index_find_offset(index, resolver, PF_X, &offset))
        return false;
    uint64_t bias = mapping->start - mapping->file_offset + offset - resolver;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d/mem", request->proc_root, request->place.pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool known = pread(fd, &chosen, sizeof chosen, (off_t)(bias + slot)) == sizeof chosen;
    close(fd);
    *address = known ? chosen - bias : 0;
    return known;
}

/* A command has our CPU and our environment, so a library that we have too chooses alike. */
static bool ask_own_library(const struct code_index *index, const char *name, uint64_t *address)
{
    const struct code_file *file = index->file;
    void *library = file->request.place.pid == getpid()
                        ? dlopen(file->request.search.path, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    if (!library)
        return false;
    const char *chosen = dlsym(library, name);
    Dl_info home;
    struct stat status;
    bool inside = chosen && dladdr(chosen, &home) && stat(home.dli_fname, &status) == 0 &&
                  status.st_dev == file->device && status.st_ino == file->inode;
    *address = inside ? (uint64_t)(chosen - (const char *)home.dli_fbase) : 0;
    dlclose(library);
    return chosen;
}

static bool find_function(const struct code_index *index, const struct function_starts *starts,
                          uint64_t address, uint64_t *size)
{
    uint64_t start;
    *size = 0;
    VEC_FOREACH (function, &index->functions) {
        if (function->address == address) {
            *size = function->size;
            return true;
        }
    }
    return function_starts_find(starts, address, &start) && start == address;
}

/* Every function whose address the resolver takes. Only the one in use is ever called. */
static const char *add_candidates(const struct code_index *index,
                                  const struct function_starts *starts,
                                  const struct function_symbol *ifunc, uprobe_site_list *sites)
{
    const char *why = NULL;
    size_t before = sites->count;
    struct strbuf code = {0};
    if (elf_file_machine(&index->binary) == EM_X86_64 && ifunc->size)
        code_index_read_code(index, ifunc->address, ifunc->size, &code);
    for (size_t at = 0; !why && at + X86_LEA_BYTES <= code.length; at++) {
        const unsigned char *lea = (const unsigned char *)code.bytes + at;
        if ((lea[0] & 0xfb) != 0x48 || lea[1] != 0x8d || (lea[2] & 0xc7) != 0x05)
            continue;
        int32_t distance;
        memcpy(&distance, lea + 3, sizeof distance);
        uint64_t address = ifunc->address + at + X86_LEA_BYTES + (uint64_t)(int64_t)distance, size;
        if (find_function(index, starts, address, &size))
            why = code_index_add_entry(index, address, size, sites);
    }
    strbuf_free(&code);
    if (!why && sites->count == before)
        why = "it is an ifunc whose choice cannot be told; name the implementation itself";
    return why;
}

const char *ifunc_add_entries(const struct code_index *index, const struct function_symbol *ifunc,
                              uprobe_site_list *sites)
{
    struct function_starts starts = {0};
    function_starts_read(&starts, &index->binary);
    uint64_t address, size;
    const char *why;
    if (ask_own_library(index, ifunc->name, &address))
        why = address && find_function(index, &starts, address, &size)
                  ? code_index_add_entry(index, address, size, sites)
                  : ELSEWHERE;
    else if (ask_process(index, ifunc->address, &address) &&
             find_function(index, &starts, address, &size))
        why = code_index_add_entry(index, address, size, sites);
    else if (strstr(ifunc->name, "gettimeofday") || strcmp(ifunc->name, "time") == 0)
        why = ELSEWHERE; /* glibc's candidates are only for a kernel without a vDSO */
    else
        why = add_candidates(index, &starts, ifunc, sites);
    vec_free(&starts.distances);
    return why;
}
