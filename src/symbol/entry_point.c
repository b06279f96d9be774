#include "symbol/entry_point.h"

#include <link.h>

#define X86_NOP 0x90
#define ARM64_NOP 0xd503201f
#define ARM64_GO_LOADS_GUARD 0xf9400b90 /* ldr x16, [x28, #16] */
#define ARM64_BRANCH_MASK 0xff00001f
#define ARM64_BRANCH_LOWER_OR_SAME 0x54000009

enum {
    MOST_STACK_CHECK_STEPS = 7,
    LONGEST_X86_INSTRUCTION = 15,
};

extern const ElfW(Ehdr) __ehdr_start; // NOLINT: the linker's name for our own header

bool entry_point_is_native(const struct elf_file *file)
{
    return elf_file_machine(file) == __ehdr_start.e_machine &&
           gelf_getclass(file->elf) == __ehdr_start.e_ident[EI_CLASS];
}

struct pattern {
    const char *start;
    size_t known, length;
    enum {
        STEP,
        COMPARES,
        BRANCHES
    } role;
};

/* The instructions of Go's check for room on the stack. */
static const struct pattern go_stack_check[] = {
    {"\x49\x3b\x66", 3, 4, COMPARES},     /* cmp guard(%r14), %rsp */
    {"\x4d\x3b\x66", 3, 4, COMPARES},     /* cmp guard(%r14), %r12 */
    {"\x4c\x8d\x64\x24", 4, 5, STEP},     /* lea -frame(%rsp), %r12 */
    {"\x4c\x8d\xa4\x24", 4, 8, STEP},     /* likewise */
    {"\x49\x89\xe4", 3, 3, STEP},         /* mov %rsp, %r12 */
    {"\x49\x81\xec", 3, 7, STEP},         /* sub $frame, %r12 */
    {"\x72", 1, 2, STEP},                 /* jb */
    {"\x0f\x82", 2, 6, STEP},             /* likewise */
    {"\x64\x48\x8b\x0c\x25", 5, 9, STEP}, /* before Go 1.17: mov %fs:-8, %rcx */
    {"\x48\x8d\x44\x24", 4, 5, STEP},     /* lea -frame(%rsp), %rax */
    {"\x48\x8d\x84\x24", 4, 8, STEP},     /* likewise */
    {"\x48\x3b\x61", 3, 4, COMPARES},     /* cmp guard(%rcx), %rsp */
    {"\x48\x3b\x41", 3, 4, COMPARES},     /* cmp guard(%rcx), %rax */
    {"\x76", 1, 2, BRANCHES},             /* jbe */
    {"\x0f\x86", 2, 6, BRANCHES},         /* likewise */
};

/* A Go function starts over after its stack has grown, and after each preemption there. */
static size_t x86_after_stack_check(const unsigned char *code, size_t size)
{
    size_t at = 0;
    bool compared = false;
    for (int step = 0; step < MOST_STACK_CHECK_STEPS; step++) {
        const struct pattern *found = NULL;
        for (size_t i = 0; i < ARRAY_COUNT(go_stack_check); i++)
            if (at + go_stack_check[i].length < size &&
                memcmp(code + at, go_stack_check[i].start, go_stack_check[i].known) == 0)
                found = &go_stack_check[i];
        if (!found)
            return 0;
        at += found->length;
        if (found->role == BRANCHES)
            return compared ? at : 0;
        compared = found->role == COMPARES;
    }
    return 0;
}

static bool x86_is_push(const unsigned char *code)
{
    return (code[code[0] == 0x41] & 0xf8) == 0x50;
}

/* The length of an instruction with a VEX or EVEX prefix; 0 for any other. */
static size_t x86_vector_length(const unsigned char *code)
{
    size_t at = code[0] == 0xc5 ? 2 : code[0] == 0xc4 ? 3 : code[0] == 0x62 ? 4 : 0;
    if (!at)
        return 0;
    unsigned map = at == 2 ? 1 : code[1] & 7, opcode = code[at++];
    if (map == 1 && opcode == 0x77) /* vzeroupper */
        return at;
    unsigned mode = code[at] >> 6, base = code[at] & 7;
    bool relative = mode == 0 && base == 5;
    if (at++, mode != 3 && base == 4)
        relative = (code[at++] & 7) == 5 && mode == 0;
    at += mode == 1 ? 1 : mode == 2 || relative ? 4 : 0;
    bool immediate =
        map == 3 || (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 ||
                                  (opcode >= 0xc4 && opcode <= 0xc6)));
    return at + immediate;
}

/* It tries every byte as an opcode, so it may see a jump where there is none, but misses none. */
static bool x86_may_jump_into(const unsigned char *code, size_t size, size_t last)
{
    for (size_t at = last; at + 2 <= size; at++) {
        int64_t target = -1;
        size_t opcode = code[at] == 0xe9 ? 1 : code[at] == 0x0f && code[at + 1] >> 4 == 8 ? 2 : 0;
        if (code[at] == 0xeb || code[at] >> 4 == 7) {
            target = (int64_t)at + 2 + (int8_t)code[at + 1];
        } else if (opcode && at + opcode + 4 <= size) {
            int32_t distance;
            memcpy(&distance, code + at + opcode, sizeof distance);
            target = (int64_t)(at + opcode + 4) + distance;
        }
        if (target == (int64_t)last)
            return true;
    }
    return false;
}

static const char *x86_find(const unsigned char *code, size_t size, struct entry_point *entry)
{
    unsigned char start[256] = {0}; /* padded, so that no instruction is read past its end */
    size_t known = u64_min(size, sizeof start - LONGEST_X86_INSTRUCTION);
    memcpy(start, code, known);
    size_t at = x86_after_stack_check(start, known);
    /* endbr64 must be single-stepped, and a push after it need not. */
    if (memcmp(start, "\xf3\x0f\x1e\xfa", 4) == 0 && x86_is_push(start + 4))
        at = 4;
    /*
     * The kernel takes a vector instruction for the plain one with the same opcode. It refuses
     * some, and runs others as a jump or a no-op, which corrupts the program.
     */
    size_t first = at;
    while (at < known && x86_vector_length(start + at))
        at += x86_vector_length(start + at);
    if (at >= known || (at > first && x86_may_jump_into(code, size, at)))
        return "it begins with vector instructions, which the kernel cannot step over safely";
    unsigned opcode = start[at];
    *entry = (struct entry_point){at, x86_is_push(start + at) || opcode == X86_NOP ||
                                          opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb};
    return NULL;
}

static uint32_t word_at(const unsigned char *code, size_t size, size_t index)
{
    uint32_t word = 0;
    if ((index + 1) * sizeof word <= size)
        memcpy(&word, code + index * sizeof word, sizeof word);
    return word;
}

static size_t arm64_after_stack_check(const unsigned char *code, size_t size)
{
    for (size_t i = 1; word_at(code, size, 0) == ARM64_GO_LOADS_GUARD && i < MOST_STACK_CHECK_STEPS;
         i++)
        if ((word_at(code, size, i) & ARM64_BRANCH_MASK) == ARM64_BRANCH_LOWER_OR_SAME)
            return (i + 1) * sizeof(uint32_t);
    return 0;
}

const char *entry_point_find(unsigned machine, const unsigned char *code, size_t size,
                             struct entry_point *entry)
{
    if (!size)
        return "its code is not in the file";
    if (machine == EM_X86_64)
        return x86_find(code, size, entry);
    *entry = (struct entry_point){arm64_after_stack_check(code, size), false};
    return machine == EM_AARCH64 ? NULL : "calls can be counted only on x86-64 and arm64";
}

bool entry_point_is_marker(unsigned machine, const unsigned char *code, size_t size)
{
    return machine == EM_X86_64 ? size && code[0] == X86_NOP
                                : machine == EM_AARCH64 && word_at(code, size, 0) == ARM64_NOP;
}
