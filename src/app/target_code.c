#include "app/target_code.h"

#include <unistd.h>

#include "base/mem.h"
#include "model/event_name.h"
#include "os/cgroups.h"
#include "os/procfs.h"
#include "os/uprobe_events.h"
#include "symbol/function_search.h"

#define SHELL_SEPARATORS " \t\n;&|()"
#define MOST_DEBUG_BYTES ((uint64_t)256 << 20)

struct target_code {
    const struct os *os;
    char *const *command;
    const struct target *target;
    struct code_files files;
    bool has_arguments; /* the files hold the programs among the command's arguments */
    event_list known;   /* a selection asks for each name several times */
};

static void add_descendants(struct procfs *procfs, pid_list *pids)
{
    pid_list all = {0};
    struct map family = {0}, parents = {0};
    procfs_list_processes(procfs, &all);
    struct proc_stat stat;
    VEC_FOREACH (pid, &all)
        if (*pid != getpid() && procfs_read_stat(procfs, *pid, *pid, &stat))
            map_insert(&parents, (uint64_t)*pid, NULL)->number = (uint64_t)stat.ppid;
    VEC_FOREACH (pid, pids)
        map_insert(&family, (uint64_t)*pid, NULL);
    for (size_t known = 0; known != family.count;) {
        known = family.count;
        MAP_FOREACH (child, &parents)
            if (map_find(&family, child->number) && !map_find(&family, child->key))
                map_insert(&family, (uint64_t)*vec_push(pids, (pid_t)child->key), NULL);
    }
    map_free(&family);
    map_free(&parents);
    vec_free(&all);
}

static void list_cgroup(const struct target_code *code, struct procfs *procfs, pid_list *pids)
{
    struct cgroups tree = {0};
    struct strbuf path = {0};
    pid_list tids = {0};
    struct proc_status status;
    if (cgroups_resolve(&tree, code->os, code->target->cgroup, &path, NULL))
        cgroups_list_threads(&tree, strbuf_text(&path), &tids);
    VEC_FOREACH (tid, &tids)
        if (procfs_read_status(procfs, *tid, &status) && status.pid == *tid)
            vec_push(pids, *tid);
    vec_free(&tids);
    strbuf_free(&path);
    cgroups_free(&tree);
}

static void list_processes(const struct target_code *code, struct procfs *procfs, pid_list *pids)
{
    const struct target *target = code->target;
    struct proc_stat stat;
    if (target->kind == TARGET_CGROUP) {
        list_cgroup(code, procfs, pids);
    } else if (target_is_named(target)) {
        VEC_FOREACH (pid, &target->pids) /* a command that is held still runs our own code */
            if (target->kind != TARGET_COMMAND ||
                (procfs_read_stat(procfs, *pid, 0, &stat) && !stat.forked_only))
                vec_push(pids, *pid);
        VEC_FOREACH (tid, &target->tids)
            vec_push(pids, *tid);
        if (target->follow_children && pids->count)
            add_descendants(procfs, pids);
    } else {
        procfs_list_processes(procfs, pids);
        for (size_t i = pids->count; target->kind == TARGET_USER && i-- > 0;) {
            bool owned = false;
            VEC_FOREACH (uid, &target->uids)
                owned |= procfs_is_owned_by(procfs, pids->items[i], *uid);
            if (!owned)
                vec_remove_unordered(pids, i);
        }
    }
}

static bool launches(const struct target_code *code)
{
    return code->command && code->command[0];
}

static void refresh_files(struct target_code *code)
{
    struct procfs procfs;
    pid_list pids = {0};
    elf_file_prepare();
    procfs_init(&procfs, code->os);
    list_processes(code, &procfs, &pids);
    if (launches(code))
        code_files_add_command(&code->files, code->os, code->command[0]);
    VEC_FOREACH (pid, &pids)
        code_files_add_process(&code->files, code->os, *pid);
    vec_free(&pids);
    procfs_free(&procfs);
}

/* The command may only start the program that is meant, as sh -c, env and timeout do. */
static void add_arguments(struct target_code *code)
{
    for (size_t i = 1; launches(code) && !code->has_arguments && code->command[i]; i++) {
        char *words = mem_strdup(code->command[i]), *rest;
        for (char *word = strtok_r(words, SHELL_SEPARATORS, &rest); word;
             word = strtok_r(NULL, SHELL_SEPARATORS, &rest))
            code_files_add_command(&code->files, code->os, word);
        free(words);
    }
    code->has_arguments = true;
}

/* Without a chosen target, only a launched command's files are searched unasked. */
static code_file_list searched_files(const struct target_code *code, bool programs, bool libraries)
{
    code_file_list files = {0};
    VEC_FOREACH (file, &code->files.list)
        if (((*file)->program ? programs : libraries) &&
            (code->target->kind != TARGET_MACHINE || !(*file)->request.place.mapping.length))
            vec_push(&files, *file);
    return files;
}

struct offer {
    const char *name;
    const struct function_symbol *function;
};

static int compare_offers(const void *left, const void *right)
{
    const struct offer *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : ORDER(a->function->address, b->function->address);
}

static bool is_overloaded(const struct offer *a, const struct offer *b)
{
    return strcmp(a->name, b->name) == 0 && a->function->address != b->function->address;
}

static void add_entry(struct entries *entries, const char *name, const char *family,
                      const char *description)
{
    size_t count = entries->list.count;
    if (strlen(name) <= EVENT_NAME_LIMIT &&
        (!count || strcmp(entries->list.items[count - 1].name, name) != 0))
        entries_add(entries, name, family, description);
}

static void offer_functions(struct code_index *index, const char *prefix, struct entries *entries)
{
    VEC(struct offer) offers = {0};
    struct strbuf scratch = {0}, name = {0}, description = {0};
    code_index_read_functions(index);
    VEC_FOREACH (function, &index->functions)
        vec_push(&offers, (struct offer){arena_strdup(&index->text, function_shown_name(
                                                                        function, false, &scratch)),
                                         function});
    vec_sort(&offers, compare_offers);
    strbuf_printf(&description, "in %s", index->file->name);
    for (size_t i = 0; i < offers.count; i++) {
        const struct offer *offer = &offers.items[i];
        bool overloaded = (i > 0 && is_overloaded(offer - 1, offer)) ||
                          (i + 1 < offers.count && is_overloaded(offer, offer + 1));
        strbuf_clear(&name);
        strbuf_printf(&name, "%s%s", prefix,
                      overloaded ? function_shown_name(offer->function, true, &scratch)
                                 : offer->name);
        add_entry(entries, name.bytes, "function", description.bytes);
    }
    strbuf_free(&scratch);
    strbuf_free(&name);
    strbuf_free(&description);
    vec_free(&offers);
}

static int compare_probes(const void *left, const void *right)
{
    const struct static_probe *a = left, *b = right;
    int order = strcmp(a->provider, b->provider);
    return order ? order : strcmp(a->name, b->name);
}

static void offer_probes(const code_file_list *files, struct entries *entries)
{
    struct strbuf name = {0}, description = {0};
    VEC_FOREACH (file, files) {
        struct code_index index;
        if (code_index_open(&index, *file))
            code_index_read_probes(&index);
        vec_sort(&index.probes, compare_probes);
        strbuf_clear(&description);
        strbuf_printf(&description, "a static probe in %s", (*file)->name);
        VEC_FOREACH (probe, &index.probes) {
            strbuf_clear(&name);
            strbuf_printf(&name, EVENT_USDT_PREFIX "%s:%s", probe->provider, probe->name);
            add_entry(entries, name.bytes, "usdt", description.bytes);
        }
        code_index_close(&index);
    }
    strbuf_free(&name);
    strbuf_free(&description);
}

static void list_events(void *context, struct entries *entries)
{
    struct target_code *code = context;
    if (code->target->kind == TARGET_MACHINE && !launches(code))
        return;
    refresh_files(code);
    code_file_list files = searched_files(code, true, false);
    code_file_list libraries = searched_files(code, false, true);
    VEC_FOREACH (library, &libraries)
        vec_push(&files, *library);
    offer_probes(&files, entries);
    struct strbuf prefix = {0};
    VEC_FOREACH (file, &files) {
        struct code_index index;
        strbuf_clear(&prefix);
        strbuf_puts(&prefix, EVENT_CALL_PREFIX);
        if (!(*file)->program)
            strbuf_printf(&prefix, "%.*s:", (int)code_file_short_length(*file), (*file)->name);
        if (code_index_open(&index, *file))
            offer_functions(&index, prefix.bytes, entries);
        code_index_close(&index);
    }
    strbuf_free(&prefix);
    vec_free(&libraries);
    vec_free(&files);
}

/* `prefix` is what the user typed before the function. */
static bool refuse_missing(const code_file_list *files, const char *prefix, const char *function,
                           struct error *error)
{
    struct entries names = {0};
    const char *inlined_in = NULL, *stripped = NULL, *foreign = NULL;
    VEC_FOREACH (file, files) {
        struct code_index index;
        if (code_index_open(&index, *file)) {
            offer_functions(&index, "", &names);
            bool main_file = (*file)->program || files->count == 1;
            stripped = index.stripped && main_file ? (*file)->name : stripped;
            if (!inlined_in && main_file &&
                code_index_is_inlined(&index, function, MOST_DEBUG_BYTES))
                inlined_in = (*file)->name;
        } else if (index.binary.elf) {
            foreign = (*file)->name;
        }
        code_index_close(&index);
    }
    struct strbuf hint = {0};
    entries_suggest_prefixed(&names, function, prefix, &hint);
    if (stripped)
        strbuf_printf(&hint, "%s%s is stripped: install its debug symbols",
                      hint.length ? " " : "; ", stripped);
    if (inlined_in)
        error_usage(error,
                    "%s has it only inlined, so there is no call to count; count a function "
                    "that calls it, or build it with noinline",
                    inlined_in);
    else if (foreign)
        error_usage(error, "%s is built for another architecture, and cannot be probed", foreign);
    else
        error_usage(error, "no such function in %s%s",
                    files->count == 1 ? files->items[0]->name : "the target's program or libraries",
                    hint.length ? hint.bytes
                                : "; it may be inlined, and --list with the target shows the rest");
    strbuf_free(&hint);
    entries_free(&names);
    return false;
}

/* The colon that ends OBJECT is single, and comes before any bracket of a function's name. */
static const char *find_object_end(const char *text)
{
    for (const char *at = text; *at && (*text == '/' || !strchr("<([{", *at)); at++) {
        if (at[0] == ':' && at[1] != ':')
            return at;
        at += at[0] == ':';
    }
    return NULL;
}

static bool search_target(struct target_code *code, struct function_search *search,
                          struct error *error)
{
    bool ok = true;
    for (int programs = 1; ok && !search->sites.count && programs >= 0; programs--) {
        code_file_list files = searched_files(code, programs, !programs);
        ok = function_search_run(search, &files, error);
        vec_free(&files);
    }
    return ok;
}

static bool resolve_call(struct target_code *code, const char *name, struct event *event,
                         struct error *error)
{
    const char *text = name + strlen(EVENT_CALL_PREFIX), *colon = find_object_end(text);
    struct function_search search = {.name = colon ? colon + 1 : text};
    if (!*search.name || colon == text)
        return error_usage(error, "the form is call:FUNCTION or call:OBJECT:FUNCTION");
    char *object = mem_strndup(text, colon ? (size_t)(colon - text) : 0);
    char *prefix = mem_strndup(name, (size_t)(search.name - name));
    code_file_list files = {0};
    bool ok;
    if (colon) {
        code_files_select(&code->files, code->os, object, &files);
        ok = files.count ? function_search_run(&search, &files, error)
                         : error_usage(error,
                                       strchr(object, '/')
                                           ? "'%s' is no program or library for this machine"
                                           : "no program or library is called '%s'; give its path",
                                       object);
    } else {
        ok = search_target(code, &search, error);
        files = searched_files(code, true, true);
    }
    if (ok && !files.count)
        ok = error_usage(error, "choose a target with -p or a command, or name the file, as in "
                                "call:libc:malloc");
    else if (ok && !search.sites.count)
        ok = refuse_missing(&files, prefix, search.name, error);
    event->sites = search.sites;
    event->caveat = search.caveat;
    vec_free(&files);
    free(object);
    free(prefix);
    return ok;
}

/* DTrace writes query-start for query__start. */
static bool is_probe_called(const char *name, const char *typed)
{
    for (; *typed; typed++) {
        size_t length = *typed == '-' && strncmp(name, "__", 2) == 0 ? 2 : *name == *typed;
        if (!length)
            return false;
        name += length;
    }
    return !*name;
}

static bool refuse_probe(const code_file_list *files, const char *name, struct error *error)
{
    struct entries names = {0};
    struct strbuf hint = {0};
    offer_probes(files, &names);
    entries_suggest(&names, name, &hint);
    error_usage(error, "the target has no such static probe%s",
                hint.length ? hint.bytes : "; --list usdt with the target shows those that it has");
    strbuf_free(&hint);
    entries_free(&names);
    return false;
}

static bool resolve_usdt(struct target_code *code, const char *name, struct event *event,
                         struct error *error)
{
    const char *provider = name + strlen(EVENT_USDT_PREFIX), *colon = strchr(provider, ':');
    if (!colon || colon == provider || !colon[1])
        return error_usage(error, "the form is usdt:PROVIDER:NAME");
    const char *why = NULL;
    size_t length = (size_t)(colon - provider);
    VEC_FOREACH (file, &code->files.list) {
        struct code_index index;
        if (code_index_open(&index, *file))
            code_index_read_probes(&index);
        VEC_FOREACH (probe, &index.probes)
            if (!why && strncmp(probe->provider, provider, length) == 0 &&
                !probe->provider[length] && is_probe_called(probe->name, colon + 1))
                why = code_index_add_probe(&index, probe, &event->sites);
        code_index_close(&index);
    }
    if (why)
        return error_fail(error, "%s", why);
    return event->sites.count || refuse_probe(&code->files.list, name, error);
}

static bool resolve(void *context, const char *name, struct event *event, struct error *error)
{
    struct target_code *code = context;
    VEC_FOREACH (known, &code->known) {
        if (strcmp(known->name, name) == 0 && !uprobe_sites_are_stale(&known->sites)) {
            event_copy(event, known);
            return true;
        }
    }
    *event = (struct event){.name = mem_strdup(name), .kind = EVENT_UPROBE, .scale = 1};
    struct error cause;
    if (!uprobe_events_check(code->os, &event->denied, &cause)) {
        event->unavailable = mem_strdup(cause.message);
        return true;
    }
    refresh_files(code);
    add_arguments(code);
    if (!(event_name_is_call(name) ? resolve_call : resolve_usdt)(code, name, event, error))
        return error_prefix(error, "event '%s'", name);
    event_copy(vec_push(&code->known, (struct event){0}), event);
    return true;
}

struct target_code *target_code_create(const struct target *target, char *const *command,
                                       struct catalog *catalog)
{
    struct target_code *code = mem_zeroed(1, sizeof *code);
    *code = (struct target_code){.os = os_real(), .command = command, .target = target};
    catalog_set_code(catalog, (struct code_events){code, resolve, list_events});
    return code;
}

void target_code_destroy(struct target_code *code)
{
    if (!code)
        return;
    event_list_free(&code->known);
    code_files_free(&code->files);
    free(code);
}
