/*
 * dlopen, for the libraries that are linked in. Nothing is loaded from the system: its libraries
 * need its own C library, and would crash beside this one.
 */
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>
#ifdef HAVE_CAPSTONE
#include <capstone/capstone.h>
#endif

#include "base/common.h"
#include "contrib/portable/wrap.h"

WRAP(dlopen);
WRAP(dlsym);
WRAP(dlclose);

#define FUNCTION(library, name)                                                                    \
    {                                                                                              \
        library ".so.", #name, (void *)(name)                                                      \
    }

static const struct function {
    const char *library; /* without its version */
    const char *name;
    void *address;
} functions[] = {
    FUNCTION("libpfm", pfm_initialize),
    FUNCTION("libpfm", pfm_strerror),
    FUNCTION("libpfm", pfm_find_event),
    FUNCTION("libpfm", pfm_get_os_event_encoding),
    FUNCTION("libpfm", pfm_get_pmu_info),
    FUNCTION("libpfm", pfm_get_event_info),
    FUNCTION("libpfm", pfm_get_event_attr_info),
    FUNCTION("libpfm", pfm_get_event_next),
#ifdef HAVE_CAPSTONE
    FUNCTION("libcapstone", cs_open),
    FUNCTION("libcapstone", cs_option),
    FUNCTION("libcapstone", cs_disasm_iter),
    FUNCTION("libcapstone", cs_close),
#endif
};

void *wrapped_dlopen(const char *file, int flags)
{
    (void)flags;
    for (size_t i = 0; file && i < ARRAY_COUNT(functions); i++)
        if (strncmp(file, functions[i].library, strlen(functions[i].library)) == 0)
            return (void *)&functions[i];
    return NULL;
}

void *wrapped_dlsym(void *library, const char *name)
{
    (void)library; /* no two libraries have a function of one name */
    for (size_t i = 0; i < ARRAY_COUNT(functions); i++)
        if (strcmp(name, functions[i].name) == 0)
            return functions[i].address;
    return NULL;
}

int wrapped_dlclose(void *library)
{
    (void)library;
    return 0;
}
