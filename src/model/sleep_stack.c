#include "model/sleep_stack.h"

struct sleep_stack sleep_stack_of(const struct breakdown_entry *entry)
{
    if (key_is_rest(&field_table[FIELD_ASLEEP_AT].key, entry->key))
        return (struct sleep_stack){"", KEY_REST_TEXT, entry->values[0]};
    return (struct sleep_stack){entry->key.members[0].text, entry->key.members[1].text,
                                entry->values[0]};
}

void row_add_sleep_stack(struct frame *frame, struct row *row, const struct sleep_stack *stack)
{
    row_add_entry(frame, row, FIELD_ASLEEP_AT,
                  KEY_OF({.text = stack->function}, {.text = stack->frames}), &stack->ns);
}

struct sleep_stack row_sleep_stack(const struct row *row)
{
    const struct breakdown *stacks = row_breakdown(row, FIELD_ASLEEP_AT);
    struct sleep_stack longest = {"", "", 0};
    for (size_t i = 0; i < breakdown_count(stacks); i++)
        if (stacks->entries[i].values[0] > longest.ns)
            longest = sleep_stack_of(&stacks->entries[i]);
    return longest;
}
