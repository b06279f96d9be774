#include "base/vec.h"

#include "base/mem.h"

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = u64_max(wanted, u64_max(4, *capacity * 2));
    return mem_resize(items, *capacity, item_size);
}
