/* A sampled thread's registers, in DWARF's numbering, and the part of its stack that was copied. */
#pragma once

#include <string.h>

#include "base/common.h"

#ifdef __aarch64__
#define MACHINE_REGISTERS 32
#define MACHINE_FP 29
#define MACHINE_SP 31
#define MACHINE_PRESERVED UINT64_C(0x7ff80000)         /* x19 to x30 */
#define MACHINE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* return addresses may be signed */
#else
#define MACHINE_REGISTERS 17
#define MACHINE_FP 6
#define MACHINE_SP 7
#define MACHINE_PRESERVED UINT64_C(0xf048) /* rbx, rbp, r12 to r15 */
#define MACHINE_ADDRESS_MASK UINT64_MAX
#endif

struct machine {
    uint64_t pc;
    uint64_t registers[MACHINE_REGISTERS];
    uint64_t known; /* a bit for each register */
    const unsigned char *stack;
    uint64_t stack_start;
    size_t stack_size;
};

static inline bool machine_get(const struct machine *machine, uint64_t number, uint64_t *value)
{
    if (number >= MACHINE_REGISTERS || !(machine->known >> number & 1))
        return false;
    *value = machine->registers[number];
    return true;
}

static inline void machine_set(struct machine *machine, int number, uint64_t value)
{
    machine->registers[number] = value;
    machine->known |= UINT64_C(1) << number;
}

static inline bool machine_read(const struct machine *machine, uint64_t address, uint64_t *value)
{
    uint64_t at = address - machine->stack_start;
    if (machine->stack_size < sizeof *value || at > machine->stack_size - sizeof *value)
        return false;
    memcpy(value, machine->stack + at, sizeof *value);
    return true;
}
