/* A Go program's table of functions, all the way to the names and signatures that it gives. */
#include "symbol/go_table.h"
#include "symbol/namesakes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    draft_list drafts = {0};
    struct symtab table = {0};
    if (go_table_parse(data, size, 0x401000, &drafts) != (drafts.count > 0))
        abort();
    symtab_append_drafts(&table, &drafts);
    namesakes_find(&table, NULL, NULL);
    symtab_seal(&table);
    for (size_t i = 0; i < table.count; i++) {
        struct symbol symbol;
        symtab_get(&table, i, &symbol);
        if (!symtab_name(&table, symbol.start, &symbol))
            abort();
    }
    symtab_free(&table);
    vec_free(&drafts);
    return 0;
}
