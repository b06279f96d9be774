/* The input is an -e argument, on a hybrid machine with devices and tracefs. */
#include <assert.h>

#include "base/mem.h"
#include "event/catalog.h"
#include "tests/support/machines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct tree tree;
static struct catalog *catalog;

static void clean_up(void)
{
    catalog_destroy(catalog);
    tree_free(&tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!catalog) {
        tree_init(&tree);
        machine_add_hybrid(&tree);
        machine_add_devices(&tree);
        machine_add_tracefs(&tree);
        catalog = catalog_create(&tree.os);
        atexit(clean_up);
    }
    char *text = mem_strndup((const char *)data, size);
    event_list events = {0};
    struct error error = {0};
    if (!catalog_parse(catalog, text, &events, &error))
        assert(events.count == 0 && error.kind == ERROR_USAGE && *error.message);
    VEC_FOREACH (event, &events) {
        assert((event->parts.count == 0) == (event->unavailable != NULL));
        /* An event's name, typed again, is that event. */
        event_list again = {0};
        bool parsed = catalog_parse(catalog, event->name, &again, NULL);
        assert(parsed && again.count == 1 && event_same(event, again.items));
        event_list_free(&again);
    }
    event_list_free(&events);
    free(text);
    return 0;
}
