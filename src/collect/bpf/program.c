#include "collect/bpf/program.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <malloc.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/thread.h"
#include "collect/bpf/loader.h"
#include "collect/bpf/refusal.h"
#include "os/ring.h"

/*
 * The kernel walks until it has this much, in a buffer of at least 32 KiB. The rest must hold any
 * one task's reports: the kernel drops all of a step that overflows, also the parts that a probe
 * has already cleared.
 */
#define WALK_CHUNK_BYTES (16 << 10)

enum walk {
    WALK_REPORTS,
    WALK_PREPARES,
    WALK_COUNT,
};

struct attachment {
    struct bpf_link *link;
    const struct bpf_program *program;
    uint64_t times_skipped;
};

typedef VEC(struct attachment) attachment_list;

/* A load on another thread, which owns the last three members until it is `done`. */
struct early_load {
    struct thread thread;
    unsigned hooks; /* the new ones; 0 while there is no such load */
    unsigned all_hooks;
    const struct bpf_object *earlier;
    int done_fd;
    struct bpf_object *object;
    int refusal;
    bool done;
};

struct program {
    /* One more for each hook that was loaded late. They share their maps; the last has all. */
    VEC(struct bpf_object *) objects;
    unsigned loaded; /* a bit for each hook */
    struct {
        attachment_list attachments;
        int refusal; /* the errno of its load, or 0 */
    } hooks[HOOK_COUNT];
    struct early_load early;
    int load_fd;
    bool loads_singly; /* the kernel refused several together, and it is not known which */
    struct bpf_link *walks[WALK_COUNT];
    const struct bpf_program *read_task, *read_holdings, *read_cpu;

    char *variables;
    size_t variables_size;
    struct settings *settings;
    const struct long_totals *task_answer;
    const struct cpu_totals *cpu_answer;
    const struct holdings *holdings_answer;

    struct ring_buffer *ring;
    report_list *drained;
    work_list sums; /* as last read */
    uint64_t misses[MISS_KINDS];
    uint64_t page_bytes;
};

static struct bpf_object *latest(const struct program *program)
{
    return program->objects.items[program->objects.count - 1];
}

static struct bpf_program *named(const struct program *program, const char *name)
{
    return bpf_object__find_program_by_name(latest(program), name);
}

static int map_fd(const struct program *program, const char *name)
{
    return bpf_object__find_map_fd_by_name(latest(program), name);
}

void *program_variable(struct program *program, const char *name)
{
    return program->variables + loader_variable_offset(latest(program), name);
}

struct settings *program_settings(struct program *program)
{
    return program->settings;
}

/* The kernel skips a program that would interrupt itself. */
static uint64_t times_skipped(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    __u32 size = sizeof info;
    bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    return info.recursion_misses;
}

static void detach(attachment_list *attachments)
{
    VEC_FOREACH (attachment, attachments)
        bpf_link__destroy(attachment->link);
    vec_free(attachments);
}

static bool is_iterator(const struct bpf_program *program)
{
    return bpf_program__expected_attach_type(program) == BPF_TRACE_ITER;
}

static bool is_run_by_us(const struct bpf_program *program)
{
    return is_iterator(program) || strcmp(bpf_program__section_name(program), "raw_tp") == 0;
}

/* Takes the place of the hook's earlier attachments, with no moment in which neither is there. */
static bool attach(struct program *program, enum hook hook, struct error *error)
{
    attachment_list attachments = {0};
    struct bpf_program *each;
    bpf_object__for_each_program (each, latest(program)) {
        if (loader_hook_of(bpf_program__name(each)) != hook || !bpf_program__autoload(each) ||
            is_run_by_us(each))
            continue;
        struct bpf_link *link = bpf_program__attach(each);
        /* Not every kernel has the tracepoint of a program with such a name. */
        if (!link && errno == ENOENT && strstr(bpf_program__name(each), "_if_present"))
            continue;
        if (!link) {
            error_fail(error, "the kernel refused the hook %s: %s", bpf_program__section_name(each),
                       strerror(errno));
            detach(&attachments);
            return false;
        }
        vec_push(&attachments, (struct attachment){link, each, times_skipped(each)});
    }
    detach(&program->hooks[hook].attachments);
    program->hooks[hook].attachments = attachments;
    return true;
}

/* Walks and the hooks that write reports depend on what else is loaded, so they are replaced. */
static bool use_latest(struct program *program)
{
    static const char *const walk_names[WALK_COUNT] = {"walk_tasks", "prepare_tasks"};
    for (enum walk walk = 0; walk < WALK_COUNT; walk++) {
        struct bpf_link *link = bpf_program__attach_iter(named(program, walk_names[walk]), NULL);
        if (!link)
            return false;
        bpf_link__destroy(program->walks[walk]);
        program->walks[walk] = link;
    }
    program->read_task = named(program, "read_task");
    program->read_holdings = named(program, "read_holdings");
    program->read_cpu = named(program, "read_cpu");
    for (enum hook hook = HOOK_LIVES; hook <= HOOK_MIGRATIONS; hook++)
        if (program_has_hook(program, hook) && !attach(program, hook, NULL))
            return false;
    if (program->settings)
        program->settings->rations.summing_hooks = program->loaded;
    return true;
}

static bool load(struct program *program, unsigned hooks)
{
    hooks |= program->loaded;
    struct bpf_object *object = loader_load(hooks, program->objects.count ? latest(program) : NULL);
    int code = errno;
    malloc_trim(0); /* libbpf has held all of the kernel's types */
    errno = code;
    if (!object)
        return false;
    vec_push(&program->objects, object);
    program->loaded = hooks;
    return use_latest(program);
}

static void *load_early(void *opaque)
{
    struct early_load *early = opaque;
    early->object = loader_load(early->all_hooks, early->earlier);
    early->refusal = errno ? errno : EINVAL;
    malloc_trim(0);
    __atomic_store_n(&early->done, true, __ATOMIC_RELEASE);
    eventfd_write(early->done_fd, 1);
    return NULL;
}

static void finish_early_load(struct program *program)
{
    struct early_load *early = &program->early;
    if (!early->hooks)
        return;
    thread_join(&early->thread);
    if (early->object) {
        vec_push(&program->objects, early->object);
        program->loaded = early->all_hooks;
        early->refusal = use_latest(program) ? 0 : errno ? errno : EINVAL;
    }
    bool several = early->hooks & (early->hooks - 1);
    program->loads_singly |= !early->object && several;
    for (enum hook hook = 0; (early->object || !several) && hook < HOOK_COUNT; hook++)
        if (early->hooks & 1U << hook)
            program->hooks[hook].refusal = early->refusal;
    *early = (struct early_load){0};
}

bool program_load_ahead(struct program *program, unsigned hooks)
{
    struct early_load *early = &program->early;
    if (early->hooks && !__atomic_load_n(&early->done, __ATOMIC_ACQUIRE))
        return false;
    finish_early_load(program);
    hooks &= ~program->loaded;
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        hooks &= program->hooks[hook].refusal ? ~(1U << hook) : ~0U;
    if (!hooks)
        return true;
    hooks = program->loads_singly ? hooks & -hooks : hooks;
    *early = (struct early_load){.hooks = hooks,
                                 .all_hooks = hooks | program->loaded,
                                 .earlier = latest(program),
                                 .done_fd = program->load_fd};
    if (!thread_start(&early->thread, load_early, early))
        early->hooks = 0;
    return false;
}

int program_load_fd(const struct program *program)
{
    return program->load_fd;
}

static int take_report(void *opaque, void *report, size_t size)
{
    (void)size;
    reports_add(((struct program *)opaque)->drained, report);
    return 0;
}

static bool share_memory(struct program *program)
{
    program->variables = loader_map_variables(latest(program), &program->variables_size);
    if (!program->variables)
        return false;
    program->settings = program_variable(program, "settings");
    program->settings->rations.summing_hooks = program->loaded;
    program->task_answer = program_variable(program, "task_answer");
    program->cpu_answer = program_variable(program, "cpu_answer");
    program->holdings_answer = program_variable(program, "holdings_answer");
    program->ring = ring_buffer__new(program_ring_fd(program), take_report, program, NULL);
    return program->ring;
}

bool program_may_load(const struct os *os, struct error *error)
{
    (void)os;
    return bpf_check_requirements(error);
}

struct program *program_load(const struct os *os, unsigned likely_hooks, struct error *error)
{
    if (!getenv("RATETOP_BPF_LOG"))
        libbpf_set_print(NULL);
    if (!bpf_check_requirements(error) || !loader_check_kernel(error))
        return NULL;
    struct program *program = mem_zeroed(1, sizeof *program);
    program->page_bytes = ring_page_size(os);
    program->load_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    unsigned needed = 1U << HOOK_LIVES;
    if ((load(program, needed | likely_hooks) || load(program, needed)) && share_memory(program))
        return program;
    bpf_explain_refusal(errno, error);
    program_close(program);
    return NULL;
}

void program_close(struct program *program)
{
    if (!program)
        return;
    if (program->early.hooks)
        thread_join(&program->early.thread);
    bpf_object__close(program->early.object);
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        detach(&program->hooks[hook].attachments);
    ring_buffer__free(program->ring);
    for (enum walk walk = 0; walk < WALK_COUNT; walk++)
        bpf_link__destroy(program->walks[walk]);
    if (program->variables)
        munmap(program->variables, program->variables_size);
    VEC_FOREACH (object, &program->objects)
        bpf_object__close(*object);
    vec_free(&program->objects);
    vec_free(&program->sums);
    close(program->load_fd);
    free(program);
}

bool program_load_hook(struct program *program, enum hook hook, struct error *error)
{
    int *refusal = &program->hooks[hook].refusal;
    if (!(program->loaded & 1U << hook))
        finish_early_load(program);
    if (!*refusal && !(program->loaded & 1U << hook) && !load(program, 1U << hook))
        *refusal = errno ? errno : EINVAL;
    return !*refusal ||
           error_fail(error, "the kernel refused the hook for %s (%s); RATETOP_BPF_LOG=1 shows why",
                      loader_hook_name(hook), strerror(*refusal));
}

bool program_has_hook(const struct program *program, enum hook hook)
{
    return program->hooks[hook].attachments.count;
}

bool program_set_hook(struct program *program, enum hook hook, bool wanted, struct error *error)
{
    if (!wanted)
        detach(&program->hooks[hook].attachments);
    return wanted == program_has_hook(program, hook) ||
           (program_load_hook(program, hook, error) && attach(program, hook, error));
}

bool program_pause(struct program *program, const char *name, bool paused)
{
    VEC_FOREACH (each, &program->hooks[loader_hook_of(name)].attachments) {
        if (strcmp(bpf_program__name(each->program), name) != 0 || paused == !each->link)
            continue;
        bpf_link__destroy(each->link);
        each->link = paused ? NULL : bpf_program__attach(each->program);
        return paused || each->link;
    }
    return true;
}

/* Returns what the program did, or -1. A negative `cpu` is the one that we are on. */
static int run(const struct bpf_program *program, int cpu, uint64_t first, uint64_t second)
{
    uint64_t arguments[] = {first, second};
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof arguments,
                .flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU, .cpu = cpu < 0 ? 0 : (__u32)cpu);
    return bpf_prog_test_run_opts(bpf_program__fd(program), &options) ? -1 : (int)options.retval;
}

const struct kernel_facts *program_look_around(struct program *program)
{
    const struct bpf_program *look = named(program, "look_around");
    const struct kernel_facts *facts = program_variable(program, "facts");
    struct timespec unused; /* to answer, the scheduler brings its clock up to date */
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &unused);
    return run(look, -1, 0, 0) < 0 ? NULL : facts;
}

/* A program named *_hint is one that the counts can do without. */
static bool was_skipped(struct attachment *attachment)
{
    if (strstr(bpf_program__name(attachment->program), "_hint"))
        return false;
    uint64_t before = attachment->times_skipped;
    attachment->times_skipped = times_skipped(attachment->program);
    return attachment->times_skipped != before;
}

unsigned program_take_misses(struct program *program)
{
    const __u64 *counts = program_variable(program, "misses");
    unsigned missed = 0;
    for (enum miss miss = 0; miss < MISS_KINDS; miss++) {
        uint64_t count = __atomic_load_n(&counts[miss], __ATOMIC_RELAXED);
        missed |= (unsigned)(count != program->misses[miss]) << miss;
        program->misses[miss] = count;
    }
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        VEC_FOREACH (attachment, &program->hooks[hook].attachments)
            if (misses_of_skipped_hook(hook) && was_skipped(attachment))
                missed |= misses_of_skipped_hook(hook);
    return missed;
}

static bool iterate(const struct bpf_link *link)
{
    int fd = bpf_iter_create(bpf_link__fd(link));
    char nothing;
    while (fd >= 0 && read(fd, &nothing, 1) < 0 && (errno == EAGAIN || errno == EINTR))
        continue;
    return fd >= 0 && close(fd) == 0;
}

int program_run(struct program *program, const char *name, uint64_t argument)
{
    const struct bpf_program *chosen = named(program, name);
    if (!is_iterator(chosen))
        return run(chosen, -1, argument, 0);
    struct bpf_link *link = bpf_program__attach_iter(chosen, NULL);
    bool done = link && iterate(link);
    bpf_link__destroy(link);
    return done ? 0 : -1;
}

/* A task that this misses gets its records from the next walk, and its row says so. */
void program_prepare_tasks(struct program *program)
{
    iterate(program->walks[WALK_PREPARES]);
}

void program_enrol(struct program *program, uint64_t task, bool with_threads)
{
    run(named(program, "enrol_task"), -1, task, with_threads);
}

int program_ring_fd(const struct program *program)
{
    /* Later objects have copies of this descriptor. */
    return bpf_object__find_map_fd_by_name(program->objects.items[0], "ring");
}

void program_drain(struct program *program, report_list *reports)
{
    program->drained = reports;
    ring_buffer__consume(program->ring);
}

bool program_walk(struct program *program, report_list *reports)
{
    int fd = bpf_iter_create(bpf_link__fd(program->walks[WALK_REPORTS]));
    if (fd < 0)
        return false;
    size_t start = reports->count;
    ssize_t got;
    do {
        vec_reserve(reports, reports->count + WALK_CHUNK_BYTES / sizeof(__u64));
        got = read(fd, reports->items + reports->count, WALK_CHUNK_BYTES);
        reports->count += got > 0 ? (size_t)got / sizeof(__u64) : 0;
    } while (got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)));
    close(fd);
    if (got < 0)
        reports->count = start; /* its last report may be cut */
    return got == 0;
}

bool program_fetch_task(struct program *program, uint64_t task, bool counted, report_list *reports)
{
    int found = run(program->read_task, -1, task, counted);
    if (found > 0 || (found == 0 && !counted))
        reports_add(reports, &program->task_answer->totals.report);
    return found >= 0;
}

static struct ended_work work_since(const work_list *earlier, const struct keyed_work *now)
{
    struct ended_work added = now->work;
    VEC_FOREACH (before, earlier) {
        for (size_t i = 0; before->key == now->key && i < WORK_KINDS; i++)
            added.of[i] -= before->work.of[i];
        for (size_t i = 0; before->key == now->key && i < COUNTER_LIMIT; i++)
            added.counters[i] -= before->work.counters[i];
    }
    return added;
}

/* A hook may be adding to a sum, so one is deleted only after it has stood still for an interval.
 */
bool program_take_sums(struct program *program, work_list *sums)
{
    int fd = map_fd(program, "ended_sums");
    work_list all = {0}, growing = {0};
    struct keyed_work sum;
    while (bpf_map_get_next_key(fd, all.count ? &sum.key : NULL, &sum.key) == 0 &&
           bpf_map_lookup_elem(fd, &sum.key, &sum.work) == 0)
        vec_push(&all, sum);
    if (errno != ENOENT) {
        vec_free(&all);
        return false;
    }
    VEC_FOREACH (now, &all) {
        struct ended_work added = work_since(&program->sums, now);
        if (memcmp(&added, &(struct ended_work){0}, sizeof added) == 0 &&
            bpf_map_delete_elem(fd, &now->key) == 0)
            continue;
        vec_push(sums, (struct keyed_work){now->key, added});
        vec_push(&growing, *now);
    }
    vec_free(&all);
    vec_free(&program->sums);
    program->sums = growing;
    return true;
}

void program_take_woken(struct program *program, uint8_t flags[WOKEN_FLAGS])
{
    uint64_t *words = program_variable(program, "woken_flags");
    for (size_t i = 0; i < WOKEN_FLAGS / sizeof *words; i++) {
        uint64_t word = __atomic_load_n(&words[i], __ATOMIC_RELAXED);
        word = word ? __atomic_exchange_n(&words[i], 0, __ATOMIC_SEQ_CST) : 0;
        memcpy(flags + i * sizeof word, &word, sizeof word);
    }
}

bool program_read_holdings(struct program *program, uint64_t task, uint64_t born_ns,
                           struct holdings *held)
{
    bool alive = run(program->read_holdings, -1, task, born_ns) > 0;
    *held = alive ? *program->holdings_answer : (struct holdings){0};
    held->resident *= program->page_bytes;
    held->anon *= program->page_bytes;
    return alive;
}

const struct cpu_totals *program_read_cpu(struct program *program, int cpu, bool governed)
{
    return run(program->read_cpu, cpu, governed, 0) < 0 ? NULL : program->cpu_answer;
}

bool program_set_event(struct program *program, int cpu, unsigned index, int fd)
{
    int map = map_fd(program, "perf_events");
    __u32 key = (__u32)cpu * EVENTS_PER_CPU + index;
    return (fd < 0 ? bpf_map_delete_elem(map, &key) : bpf_map_update_elem(map, &key, &fd, 0)) == 0;
}

bool program_handle_faults(struct program *program, enum fault_kind kind, int fd)
{
    static const char *const handlers[] = {[FAULTS_ALL] = "faults_all",
                                           [FAULTS_MINOR] = "faults_minor",
                                           [FAULTS_MAJOR] = "faults_major"};
    if (program_load_hook(program, HOOK_FAULTS, NULL))
        return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(named(program, handlers[kind]))) ==
               0;
    errno = program->hooks[HOOK_FAULTS].refusal;
    return false;
}
