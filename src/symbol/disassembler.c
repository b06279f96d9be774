#include "symbol/disassembler.h"

#ifdef HAVE_CAPSTONE

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>

#define LOOK_UP(library, function) ((__typeof__(&(function)))dlsym(library, #function))

struct dialect {
    unsigned machine;
    cs_arch architecture;
    cs_mode mode;
    uint32_t least_size; /* of an instruction */
};

static const struct dialect dialects[] = {
    {EM_X86_64, CS_ARCH_X86, CS_MODE_64, 1},
    {EM_386, CS_ARCH_X86, CS_MODE_32, 1},
#if CS_API_MAJOR >= 6
    {EM_AARCH64, CS_ARCH_AARCH64, CS_MODE_LITTLE_ENDIAN, 4},
#else
    {EM_AARCH64, CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, 4},
#endif
};

struct capstone {
    __typeof__(&cs_open) open;
    __typeof__(&cs_option) option;
    __typeof__(&cs_disasm_iter) next;
    __typeof__(&cs_close) close;
};

static void add_instructions(const struct capstone *capstone, csh handle, uint32_t least_size,
                             const struct code *code, struct listing *listing)
{
    for (size_t at = 0; at < code->size;) {
        const uint8_t *bytes = code->bytes + at;
        size_t left = code->size - at;
        uint64_t address = code->address + at;
        struct listing_line line = {.offset = code->offset + at, .address = address};
        cs_insn decoded = {0};
        char text[sizeof decoded.mnemonic + sizeof decoded.op_str + 8] = "(not decoded)";
        if (capstone->next(handle, &bytes, &left, &address, &decoded)) {
            line.size = decoded.size;
            snprintf(text, sizeof text, decoded.op_str[0] ? "%-7s %s" : "%s%s", decoded.mnemonic,
                     decoded.op_str);
        } else {
            /* Where instructions vary in length, whatever followed would be a guess. */
            line.size = (uint32_t)(least_size > 1 ? u64_min(least_size, left) : left);
        }
        line.instruction = arena_strdup(&listing->arena, text);
        vec_push(&listing->lines, line);
        at += line.size;
    }
}

static bool run(void *library, const struct dialect *dialect, const struct code *code,
                struct listing *listing)
{
    struct capstone capstone = {LOOK_UP(library, cs_open), LOOK_UP(library, cs_option),
                                LOOK_UP(library, cs_disasm_iter), LOOK_UP(library, cs_close)};
    csh handle;
    if (!capstone.open || !capstone.option || !capstone.next || !capstone.close ||
        capstone.open(dialect->architecture, dialect->mode, &handle) != CS_ERR_OK)
        return false;
    if (dialect->architecture == CS_ARCH_X86)
        capstone.option(handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
    add_instructions(&capstone, handle, dialect->least_size, code, listing);
    capstone.close(&handle);
    return true;
}

const char *disassemble(const struct code *code, struct listing *listing)
{
    const struct dialect *dialect = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(dialects); i++)
        if (dialects[i].machine == code->machine)
            dialect = &dialects[i];
    if (!dialect)
        return "no disassembly for this architecture";
    char name[32];
    snprintf(name, sizeof name, "libcapstone.so.%d", CS_API_MAJOR);
    void *library = dlopen(name, RTLD_NOW);
    bool done = library && run(library, dialect, code, listing);
    if (library)
        dlclose(library);
    return done ? NULL : "no disassembly: install libcapstone";
}

#else

const char *disassemble(const struct code *code, struct listing *listing)
{
    (void)code;
    (void)listing;
    return "no disassembly: ratetop was built without capstone";
}

#endif
