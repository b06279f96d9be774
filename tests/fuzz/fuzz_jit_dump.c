/* A jitdump that is read, grows, and is read again. That must give what one read of it all does. */
#include <string.h>
#include <unistd.h>

#include "symbol/demangle.h"
#include "symbol/jit_dump.h"
#include "tests/support/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_part(struct jit_dump *dump, const uint8_t *data, size_t size)
{
    int fd = memory_file(data, size);
    jit_dump_read(dump, fd, size);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jit_dump grown = {0}, whole = {0};
    read_part(&grown, data, size / 2);
    read_part(&grown, data, size);
    read_part(&whole, data, size);
    if (grown.entries.count != whole.entries.count)
        abort();
    VEC_FOREACH (entry, &whole.entries) {
        const char *name = jit_dump_name(&whole, entry->end - 1, entry->time_ns);
        const char *same = jit_dump_name(&grown, entry->end - 1, entry->time_ns);
        if (!name != !same ||
            (name && (strcmp(name, same) != 0 || strlen(name) > SYMBOL_NAME_LIMIT)))
            abort();
    }
    jit_dump_free(&grown);
    jit_dump_free(&whole);
    return 0;
}
