#include "symbol/expression.h"

#include <dwarf.h>

enum {
    STACK_LIMIT = 16
};

/* The operations that only push a value. */
static bool operand(const Dwarf_Op *operation, const struct machine *machine,
                    uint64_t frame_address, uint64_t *value)
{
    unsigned atom = operation->atom;
    uint64_t base = 0;
    bool valid = true;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        *value = atom - DW_OP_lit0;
    } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
        *value = operation->number;
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        valid = machine_get(machine, atom - DW_OP_breg0, &base);
        *value = base + operation->number;
    } else if (atom == DW_OP_bregx) {
        valid = machine_get(machine, operation->number, &base);
        *value = base + operation->number2;
    } else {
        valid = atom == DW_OP_call_frame_cfa;
        *value = frame_address;
    }
    return valid;
}

static bool combine(unsigned atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left = right < 64 ? *left << right : 0;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

bool expression_evaluate(const Dwarf_Op *operations, size_t count, const struct machine *machine,
                         uint64_t frame_address, uint64_t *result)
{
    uint64_t stack[STACK_LIMIT] = {0};
    size_t depth = 0;
    for (const Dwarf_Op *operation = operations; operation < operations + count; operation++) {
        if (depth < STACK_LIMIT && operand(operation, machine, frame_address, &stack[depth]))
            depth++;
        else if (depth > 0 && operation->atom == DW_OP_plus_uconst)
            stack[depth - 1] += operation->number;
        else if (depth > 1 && combine(operation->atom, &stack[depth - 2], stack[depth - 1]))
            depth--;
        else if (depth == 0 || operation->atom != DW_OP_deref ||
                 !machine_read(machine, stack[depth - 1], &stack[depth - 1]))
            return false;
    }
    if (depth)
        *result = stack[depth - 1];
    return depth > 0;
}

bool expression_load(const Dwarf_Op *operations, size_t count, const struct machine *machine,
                     uint64_t frame_address, uint64_t *value)
{
    const Dwarf_Op *last = &operations[count - 1];
    if (last->atom == DW_OP_regx)
        return machine_get(machine, last->number, value);
    if (last->atom == DW_OP_stack_value)
        return expression_evaluate(operations, count - 1, machine, frame_address, value);
    uint64_t address;
    return expression_evaluate(operations, count, machine, frame_address, &address) &&
           machine_read(machine, address, value);
}
