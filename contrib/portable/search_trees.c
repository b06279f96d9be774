/*
 * The static libraries of elfutils 0.192, as in Debian 13, call these and do not contain them. They
 * are <search.h>'s functions behind a lock. ratetop needs no lock: it runs on older versions too,
 * which have none.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192

/* A patched library's own functions win. */
#define FALLBACK __attribute__((weak))
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

typedef int comparison(const void *, const void *);

/* Each `root` is the first member of elfutils' search_tree. */
FALLBACK void eu_search_tree_init(void **root)
{
    *root = NULL;
}

FALLBACK void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
    tdestroy(*root, free_node);
    *root = NULL;
}

FALLBACK void *eu_tsearch(const void *key, void **root, comparison *compare)
{
    return tsearch(key, root, compare);
}

FALLBACK void *eu_tfind(const void *key, void **root, comparison *compare)
{
    return tfind(key, root, compare);
}

FALLBACK void *eu_tdelete(const void *key, void **root, comparison *compare)
{
    return tdelete(key, root, compare);
}

#endif
