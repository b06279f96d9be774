#include "tests/support/tree.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "base/strbuf.h"

static void require(bool done, const char *path)
{
    if (!done) {
        perror(path);
        abort();
    }
}

void tree_init(struct tree *tree)
{
    *tree = (struct tree){.os = *os_real(), .root = "/tmp/ratetop-tree-XXXXXX"};
    require(mkdtemp(tree->root), tree->root);
    snprintf(tree->proc_root, sizeof tree->proc_root, "%s/proc", tree->root);
    snprintf(tree->sys_root, sizeof tree->sys_root, "%s/sys", tree->root);
    require(mkdir(tree->proc_root, 0755) == 0 && mkdir(tree->sys_root, 0755) == 0, tree->root);
    tree->os.proc_root = tree->proc_root;
    tree->os.sys_root = tree->sys_root;
}

void tree_free(struct tree *tree)
{
    tree_remove(tree, "");
}

void tree_write_bytes(const struct tree *tree, const char *path, const void *bytes, size_t size)
{
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s/%s", tree->root, path);
    for (char *slash = whole + strlen(tree->root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        require(mkdir(whole, 0755) == 0 || errno == EEXIST, whole);
        *slash = '/';
    }
    FILE *file = fopen(whole, "we");
    require(file, whole);
    require(fwrite(bytes, 1, size, file) == size && fclose(file) == 0, whole);
}

void tree_write(const struct tree *tree, const char *path, const char *format, ...)
{
    struct strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    tree_write_bytes(tree, path, strbuf_text(&text), text.length);
    strbuf_free(&text);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void tree_remove(const struct tree *tree, const char *path)
{
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s/%s", tree->root, path);
    require(nftw(whole, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT, whole);
}

int tree_setup(void **state)
{
    *state = mem_zeroed(1, sizeof(struct tree));
    tree_init(*state);
    return 0;
}

int tree_teardown(void **state)
{
    tree_free(*state);
    free(*state);
    return 0;
}
