#include "symbol/kernel.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/file.h"

#define MODULE_CHECK_NS (3 * NS_PER_S)

static void list_modules(struct kernel *kernel, const struct objects *objects)
{
    kernel->listed_ns = objects->now_ns;
    int fd = file_open(objects->os, O_RDONLY, "%s/modules", objects->os->proc_root);
    if (fd < 0)
        return;
    module_list modules = {0};
    kallsyms_read_modules(&modules, fd);
    close(fd);
    if (modules.count != kernel->modules.count ||
        (modules.count &&
         memcmp(modules.items, kernel->modules.items, modules.count * sizeof *modules.items) != 0))
        kernel->core->outdated = true;
    vec_free(&kernel->modules);
    kernel->modules = modules;
}

/* A module's size includes data that may lie elsewhere, so the nearest start decides. */
static const struct kernel_module *module_at(const module_list *modules, uint64_t address)
{
    size_t low = 0, high = modules->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (modules->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct kernel_module *module = low ? &modules->items[low - 1] : NULL;
    return module && address - module->start < module->size ? module : NULL;
}

struct object *kernel_locate(struct kernel *kernel, struct objects *objects, uint64_t address)
{
    if (!kernel->core) {
        kernel->core = object_retain(
            objects_intern(objects, OBJECT_KERNEL, KERNEL_OBJECT_ID, KERNEL_OBJECT_NAME));
        list_modules(kernel, objects);
    } else if (objects->now_ns - kernel->listed_ns > MODULE_CHECK_NS) {
        list_modules(kernel, objects);
    }
    const struct kernel_module *module = module_at(&kernel->modules, address);
    if (!module)
        return kernel->core;
    return objects_intern(objects, OBJECT_MODULE, hash_text(OBJECT_MODULE, module->name),
                          module->name);
}

void kernel_free(struct kernel *kernel)
{
    object_release(kernel->core);
    vec_free(&kernel->modules);
}
