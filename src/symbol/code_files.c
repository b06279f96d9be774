#include "symbol/code_files.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/file.h"
#include "os/guarded.h"
#include "symbol/entry_point.h"
#include "symbol/space.h"

#define DELETED " (deleted)"
/* A file for another machine is passed over. */
#define LINKER_FOLDERS                                                                             \
    "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib/aarch64-linux-gnu:"                      \
    "/usr/lib/aarch64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib"
#define MOST_SCRIPT_DEPTH 4

/* Where paths are looked up: in the root of a process, or in ours for a pid of 0. */
struct search {
    struct code_files *files;
    const struct os *os;
    pid_t pid;
    code_file_list *found;
};

static struct code_file *create_file(const struct os *os, const struct binary_place *place)
{
    struct code_file *file = mem_zeroed(1, sizeof *file);
    binary_request_init(&file->request, os, place);
    file->name = basename(file->request.search.path);
    file->fd = -1;
    return file;
}

void code_files_free(struct code_files *files)
{
    VEC_FOREACH (file, &files->list) {
        if ((*file)->fd >= 0)
            close((*file)->fd);
        free(*file);
    }
    vec_free(&files->list);
    vec_free(&files->pids);
}

bool code_file_open(struct code_file *file)
{
    struct stat status;
    if (file->fd < 0 && (file->fd = binary_open(&file->request, NULL)) >= 0 &&
        fstat(file->fd, &status) == 0) {
        file->device = status.st_dev;
        file->inode = status.st_ino;
    }
    return file->fd >= 0;
}

size_t code_file_short_length(const struct code_file *file)
{
    const char *suffix = strstr(file->name, ".so");
    return suffix && (!suffix[3] || suffix[3] == '.') ? (size_t)(suffix - file->name)
                                                      : strlen(file->name);
}

static void add_once(code_file_list *list, struct code_file *file)
{
    VEC_FOREACH (listed, list)
        if (*listed == file)
            return;
    vec_push(list, file);
}

static int open_path(const struct search *search, const char *path, struct stat *status)
{
    char root[PATH_MAX];
    snprintf(root, sizeof root, "%s/%d/root", search->os->proc_root, search->pid);
    return search->pid ? guarded_open_below(root, path, 0, status) : guarded_open(path, 0, status);
}

/* NULL unless it is a binary for this machine. */
static struct code_file *add_path(const struct search *search, const char *path)
{
    struct stat status;
    int fd = open_path(search, path, &status);
    struct elf_file elf;
    bool usable = fd >= 0 && elf_file_open(&elf, dup(fd));
    if (usable) {
        usable = entry_point_is_native(&elf);
        elf_file_close(&elf);
    }
    struct code_file *file = NULL;
    VEC_FOREACH (known, &search->files->list)
        if (usable && (*known)->fd >= 0 && (*known)->device == status.st_dev &&
            (*known)->inode == status.st_ino)
            file = *known;
    if (usable && !file) {
        struct binary_place place = {.mapping.path = path,
                                     .pid = search->pid ? search->pid : getpid()};
        file = *vec_push(&search->files->list, create_file(search->os, &place));
        file->device = status.st_dev;
        file->inode = status.st_ino;
        file->fd = fd;
    } else if (fd >= 0) {
        close(fd);
    }
    if (file && search->found)
        add_once(search->found, file);
    return file;
}

static void cut_deleted(char *path)
{
    size_t kept = u64_excess(strlen(path), strlen(DELETED));
    if (strcmp(path + kept, DELETED) == 0)
        path[kept] = '\0';
}

static void add_mapping(const struct search *search, const struct mapping *mapping,
                        const char *program)
{
    struct code_files *files = search->files;
    VEC_FOREACH (known, &files->list) {
        const struct mapping *other = &(*known)->request.place.mapping;
        if (other->inode == mapping->inode && mapping_device(other) == mapping_device(mapping))
            return;
    }
    struct code_file *file = *vec_push(
        &files->list, create_file(search->os, &(struct binary_place){*mapping, search->pid, 0}));
    char *path = file->request.search.path, link[PATH_MAX], shown[PATH_MAX] = "";
    cut_deleted(path);
    file->program = strcmp(path, program) == 0;
    if (file->program)
        vec_push(&files->pids, search->pid);
    snprintf(link, sizeof link, "%s/%d/map_files/%" PRIx64 "-%" PRIx64, search->os->proc_root,
             search->pid, mapping->start, mapping->start + mapping->length);
    if (readlink(link, shown, sizeof shown - 1) < 0 || !strstr(shown, DELETED))
        return;
    code_file_open(file);
    struct code_file *successor = add_path(search, path);
    if (successor)
        successor->program = file->program;
}

void code_files_add_process(struct code_files *files, const struct os *os, pid_t pid)
{
    struct search search = {files, os, pid, NULL};
    char link[PATH_MAX], program[PATH_MAX] = "";
    snprintf(link, sizeof link, "%s/%d/exe", os->proc_root, pid);
    struct strbuf maps = {0};
    struct space space = {0};
    if (readlink(link, program, sizeof program - 1) > 0 &&
        file_read(os, &maps, "%s/%d/maps", os->proc_root, pid) >= 0)
        space_parse(&space, strbuf_text(&maps), true);
    cut_deleted(program);
    VEC_FOREACH (region, &space.regions)
        if (region->origin->mapping.inode && !mapping_is_anonymous(&region->origin->mapping))
            add_mapping(&search, &region->origin->mapping, program);
    space_free(&space);
    strbuf_free(&maps);
}

/* "libc" and "c" stand for libc.so.6 and libc-2.31.so, but not for libcap.so. */
static bool is_called(const char *name, const char *wanted, bool exactly)
{
    if (exactly)
        return strcmp(name, wanted) == 0;
    size_t length = strlen(wanted);
    const char *rest = name + (strncmp(name, wanted, length) == 0 ? length : 0);
    bool library = strstr(name, ".so");
    if (rest > name &&
        (!*rest || (library && (*rest == '.' || (*rest == '-' && isdigit(rest[1]))))))
        return true;
    return library && strncmp(name, "lib", 3) == 0 && is_called(name + 3, wanted, false);
}

/* Stops at the first of the folders that has one. */
static void search_folders(const struct search *search, const char *folders, const char *wanted,
                           bool exactly)
{
    char *copy = mem_strdup(folders ? folders : "");
    struct strbuf path = {0};
    for (char *rest = copy, *folder; !search->found->count && (folder = strsep(&rest, ":"));) {
        name_list names = {0};
        if (*folder && exactly)
            vec_push(&names, mem_strdup(wanted));
        else if (*folder && search->pid)
            file_list_names(search->os, &names, "%s/%d/root%s", search->os->proc_root, search->pid,
                            folder);
        else if (*folder)
            file_list_names(search->os, &names, "%s", folder);
        VEC_FOREACH (name, &names) {
            strbuf_clear(&path);
            strbuf_printf(&path, "%s/%s", folder, *name);
            if (is_called(*name, wanted, exactly))
                add_path(search, path.bytes);
        }
        name_list_free(&names);
    }
    strbuf_free(&path);
    free(copy);
}

/* Every version of the linker's cache ends with the paths, as plain strings. */
static void search_cache(const struct search *search, const char *wanted, bool exactly)
{
    struct stat status;
    int fd = open_path(search, "/etc/ld.so.cache", &status);
    if (fd < 0)
        return;
    size_t size = u64_min((uint64_t)status.st_size, FILE_SIZE_LIMIT);
    char *cache = mem_zeroed(size + 1, 1);
    size = read(fd, cache, size) < 0 ? 0 : size;
    for (const char *text = cache; text < cache + size; text += strlen(text) + 1)
        if (*text == '/' && is_called(basename(text), wanted, exactly))
            add_path(search, text);
    free(cache);
    close(fd);
}

static void search_library(const struct search *search, const char *folders, const char *wanted,
                           bool exactly)
{
    search_folders(search, folders, wanted, exactly);
    if (!search->found->count)
        search_cache(search, wanted, exactly);
    search_folders(search, LINKER_FOLDERS, wanted, exactly);
}

/* Of a file that no process has mapped, the path may be a link to it. */
static void append_folder_of(const struct code_file *file, struct strbuf *out)
{
    const char *path = file->request.search.path;
    char *real = file->request.place.mapping.length ? NULL : realpath(path, NULL);
    path = real ? real : path;
    strbuf_append(out, path, (size_t)(basename(path) - path));
    free(real);
}

static void append_run_path(const struct code_file *file, const char *text, struct strbuf *folders)
{
    while (*text) {
        size_t origin = strncmp(text, "$ORIGIN", 7) == 0     ? 7
                        : strncmp(text, "${ORIGIN}", 9) == 0 ? 9
                                                             : 0;
        if (origin)
            append_folder_of(file, folders);
        else
            strbuf_putc(folders, *text);
        text += origin ? origin : 1;
    }
    strbuf_putc(folders, ':');
}

/* Appends the folders that the dynamic linker tries first for this file, in its order. */
static void read_dynamic(struct code_file *file, const char *library_path, struct strbuf *folders,
                         name_list *needed)
{
    struct elf_file elf;
    if (!code_file_open(file) || !elf_file_open(&elf, dup(file->fd)))
        return;
    Elf_Scn *section = elf_file_section_of_type(&elf, SHT_DYNAMIC);
    Elf_Data *data = elf_file_data(section);
    const char *run_path = NULL, *old_path = NULL;
    GElf_Shdr header;
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getshdr(section, &header) && gelf_getdyn(data, i, &entry); i++) {
        const char *text = elf_strptr(elf.elf, header.sh_link, entry.d_un.d_val);
        if (text && entry.d_tag == DT_NEEDED)
            vec_push(needed, mem_strdup(text));
        run_path = entry.d_tag == DT_RUNPATH ? text : run_path;
        old_path = entry.d_tag == DT_RPATH ? text : old_path;
    }
    append_run_path(file, old_path && !run_path ? old_path : "", folders);
    append_run_path(file, library_path ? library_path : "", folders);
    append_run_path(file, run_path ? run_path : "", folders);
    elf_file_close(&elf);
}

static void add_libraries(struct code_files *files, const struct os *os, size_t program)
{
    struct strbuf folders = {0};
    size_t inherited = 0;
    for (size_t i = program; i < files->list.count; i++) {
        name_list needed = {0};
        char *preloaded =
            mem_strdup(i == program && getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "");
        for (char *rest = preloaded, *name; (name = strsep(&rest, ": "));)
            if (*name)
                vec_push(&needed, mem_strdup(name));
        free(preloaded);
        read_dynamic(files->list.items[i], getenv("LD_LIBRARY_PATH"), &folders, &needed);
        VEC_FOREACH (name, &needed) {
            code_file_list found = {0};
            struct search search = {files, os, 0, &found};
            if (strchr(*name, '/'))
                add_path(&search, *name);
            else
                search_library(&search, folders.bytes, *name, true);
            vec_free(&found);
        }
        name_list_free(&needed);
        inherited = i == program ? folders.length : inherited;
        if (folders.bytes)
            strbuf_set_length(&folders, inherited);
    }
    strbuf_free(&folders);
}

/* Replaces the path of a script with the name of its interpreter. */
static bool find_interpreter(char path[PATH_MAX])
{
    struct stat status;
    char start[256] = "";
    int fd = guarded_open(path, 0, &status);
    bool script = fd >= 0 && read(fd, start, sizeof start - 1) > 2 && strncmp(start, "#!", 2) == 0;
    if (fd >= 0)
        close(fd);
    char *rest, *word = script ? strtok_r(start + 2, " \t\n", &rest) : NULL;
    if (word && strcmp(basename(word), "env") == 0)
        word = strtok_r(NULL, " \t\n", &rest);
    if (word)
        snprintf(path, PATH_MAX, "%s", word);
    return word;
}

static bool find_executable(char path[PATH_MAX])
{
    if (strchr(path, '/'))
        return access(path, X_OK) == 0;
    char *folders = mem_strdup(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin"), tried[PATH_MAX];
    bool found = false;
    for (char *rest = folders, *folder; !found && (folder = strsep(&rest, ":"));)
        found = snprintf(tried, sizeof tried, "%s/%s", *folder ? folder : ".", path) < PATH_MAX &&
                access(tried, X_OK) == 0;
    if (found)
        memcpy(path, tried, sizeof tried);
    free(folders);
    return found;
}

void code_files_add_command(struct code_files *files, const struct os *os, const char *word)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", word);
    for (int depth = 0; depth < MOST_SCRIPT_DEPTH && find_executable(path); depth++) {
        size_t first = files->list.count;
        char *real = realpath(path, NULL); /* debug files are beside the file, not beside a link */
        struct code_file *file = real ? add_path(&(struct search){files, os, 0, NULL}, real) : NULL;
        free(real);
        if (file) {
            file->program = true;
            add_libraries(files, os, first);
        }
        if (file || !find_interpreter(path))
            return;
    }
}

static char *library_path_of(const struct search *search)
{
    static const char variable[] = "LD_LIBRARY_PATH=";
    struct strbuf all = {0};
    file_read(search->os, &all, "%s/%d/environ", search->os->proc_root,
              search->pid ? search->pid : getpid());
    const char *value = "";
    for (size_t at = 0; at < all.length; at += strlen(all.bytes + at) + 1)
        if (strncmp(all.bytes + at, variable, strlen(variable)) == 0)
            value = all.bytes + at + strlen(variable);
    char *copy = mem_strdup(value);
    strbuf_free(&all);
    return copy;
}

static void select_unloaded(const struct search *search, const char *object)
{
    struct strbuf folders = {0};
    name_list needed = {0};
    char *library_path = library_path_of(search);
    VEC_FOREACH (file, &search->files->list) {
        if (!(*file)->program || (search->pid && (*file)->request.place.pid != search->pid))
            continue;
        read_dynamic(*file, library_path, &folders, &needed);
        append_folder_of(*file, &folders);
        strbuf_putc(&folders, ':');
    }
    strbuf_puts(&folders, search->pid ? "" : ".");
    search_library(search, folders.bytes, object, false);
    free(library_path);
    name_list_free(&needed);
    strbuf_free(&folders);
}

void code_files_select(struct code_files *files, const struct os *os, const char *object,
                       code_file_list *selected)
{
    bool is_path = strchr(object, '/');
    char *real = is_path ? realpath(object, NULL) : NULL;
    VEC_FOREACH (file, &files->list) {
        const char *path = (*file)->request.search.path;
        if (is_path ? strcmp(path, object) == 0 || (real && strcmp(path, real) == 0)
                    : is_called((*file)->name, object, false))
            add_once(selected, *file);
    }
    /* The target's roots come before ours. */
    for (size_t i = 0; !selected->count && i <= files->pids.count; i++) {
        struct search search = {files, os, i < files->pids.count ? files->pids.items[i] : 0,
                                selected};
        if (!is_path)
            select_unloaded(&search, object);
        else if (!search.pid || *object == '/')
            add_path(&search, !search.pid && real ? real : object);
    }
    free(real);
}
