/* The same text as /proc/kallsyms, /proc/modules and /proc/PID/maps. */
#include "symbol/kallsyms.h"
#include "symbol/space.h"
#include "tests/support/memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_table(struct symtab *table)
{
    struct symbol symbol;
    VEC_FOREACH (block, &table->blocks)
        if (!symtab_name(table, block->start, &symbol))
            abort();
    if (table->count && !symtab_name(table, table->end - 1, &symbol))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memory_file(data, size);
    module_list modules = {0};
    kallsyms_read_modules(&modules, fd);
    vec_free(&modules);

    struct space space = {0};
    space_read(&space, fd, true);
    space_read(&space, fd, false);
    VEC_FOREACH (region, &space.regions)
        if (space_find(&space, region->start) != region)
            abort();
    space_free(&space);

    struct image image;
    kallsyms_load(&image, fd);
    check_table(&image.functions);
    check_table(&image.module_functions);
    image_free(&image);
    return 0;
}
