#include "symbol/debuginfod.h"

#include <dlfcn.h>

/* Declared here, so that building needs no header of a library that few will use. */
typedef void *client_begin(void);
typedef int client_find(void *client, const unsigned char *id, int size, char **path);
typedef void client_end(void *client);

static void *open_library(void)
{
    return dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);
}

bool debuginfod_is_installed(void)
{
    void *library = open_library();
    if (library)
        dlclose(library);
    return library != NULL;
}

int debuginfod_fetch(const struct build_id *id)
{
    void *library = open_library();
    if (!library)
        return -1;
    client_begin *begin = (client_begin *)dlsym(library, "debuginfod_begin");
    client_find *find = (client_find *)dlsym(library, "debuginfod_find_debuginfo");
    client_end *end = (client_end *)dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    int fd = -1;
    if (client) {
        fd = find(client, id->bytes, (int)id->size, NULL);
        end(client);
    }
    dlclose(library);
    return fd;
}
