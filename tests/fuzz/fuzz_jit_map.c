/* A JIT map that is read, grows, and is read again. Its ranges must stay sorted and disjoint. */
#include <string.h>
#include <unistd.h>

#include "symbol/demangle.h"
#include "symbol/jit_map.h"
#include "tests/support/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jit_map map = {0};
    for (size_t known = size / 2, round = 0; round < 2; known = size, round++) {
        int fd = memory_file(data, known);
        jit_map_check(&map, fd, known);
        jit_map_read(&map, fd);
        close(fd);
        uint64_t end = 0;
        VEC_FOREACH (range, &map.ranges) {
            const char *name = jit_map_name(&map, range->end - 1);
            if (range->start < end || range->end <= range->start || !name ||
                strlen(name) > SYMBOL_NAME_LIMIT)
                abort();
            end = range->end;
        }
    }
    jit_map_free(&map);
    return 0;
}
