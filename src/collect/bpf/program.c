#include "collect/bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "collect/bpf/refusal.h"

#ifdef __clang_analyzer__ /* which takes it that a system library frees nothing */
#define bpf_object__destroy_skeleton free
#endif
#include <ratetop.skel.h>

enum {
    PROGRAMS_PER_HOOK = 2,
    WALK_CHUNK_BYTES = 32 << 10, /* what the kernel gives at a time */
    MARKS_AT_A_TIME = 512,
};

struct program {
    struct skeleton *skeleton;
    struct bpf_link *walk;
    struct {
        struct bpf_program *programs[PROGRAMS_PER_HOOK];
        struct bpf_link *links[PROGRAMS_PER_HOOK];
        enum miss miss; /* what it means when the kernel skips it */
        uint64_t skipped;
    } hooks[HOOK_COUNT];
    struct ring_buffer *ring;
    report_list *drained;
    uint64_t misses[MISS_KINDS];
    uint64_t page_bytes;
};

static int take_report(void *opaque, void *report, size_t size)
{
    (void)size;
    reports_add(((struct program *)opaque)->drained, report);
    return 0;
}

static void name_hooks(struct program *program)
{
    const struct skeleton *skeleton = program->skeleton;
#define HOOK(hook, missed, first, second)                                                          \
    program->hooks[hook] = (__typeof__(program->hooks[0])){{first, second}, .miss = missed}
    HOOK(HOOK_EXITS, MISS_EXIT, skeleton->progs.on_exit, skeleton->progs.on_free);
    HOOK(HOOK_MIGRATIONS, MISS_KINDS, skeleton->progs.on_migration, NULL);
    HOOK(HOOK_WAKEUPS, MISS_MARK, skeleton->progs.on_wakeup, NULL);
    HOOK(HOOK_BIRTHS, MISS_MARK, skeleton->progs.on_birth, NULL);
    HOOK(HOOK_COUNTERS, MISS_COUNTS, skeleton->progs.count_switch, NULL);
    HOOK(HOOK_WAITS, MISS_WAITS, skeleton->progs.time_switch, NULL);
    HOOK(HOOK_CALLS, MISS_CALLS, skeleton->progs.on_return, skeleton->progs.on_call);
#undef HOOK
}

static bool load(struct program *program)
{
    int cpus = libbpf_num_possible_cpus();
    struct skeleton *skeleton = program->skeleton = cpus > 0 ? skeleton__open() : NULL;
    if (!skeleton)
        return false;
    skeleton->rodata->cpu_count = (__u32)cpus;
    bpf_map__set_max_entries(skeleton->maps.perf_events, (__u32)cpus * EVENTS_PER_CPU);
    if (skeleton__load(skeleton) != 0)
        return false;
    name_hooks(program);
    program->walk = bpf_program__attach_iter(skeleton->progs.walk_tasks, NULL);
    if (program->walk)
        program->ring =
            ring_buffer__new(bpf_map__fd(skeleton->maps.ring), take_report, program, NULL);
    return program->ring;
}

struct program *program_load(struct error *error)
{
    if (!bpf_check_requirements(error))
        return NULL;
    if (!getenv("RATETOP_BPF_LOG"))
        libbpf_set_print(NULL);
    struct program *program = mem_zeroed(1, sizeof *program);
    program->page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    if (load(program)) {
        program_look_around(program);
    } else {
        bpf_explain_refusal(errno, error);
        program_close(program);
        program = NULL;
    }
    malloc_trim(0); /* libbpf has held all of the kernel's types */
    return program;
}

void program_close(struct program *program)
{
    if (!program)
        return;
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++)
        program_set_hook(program, hook, false, NULL);
    ring_buffer__free(program->ring);
    bpf_link__destroy(program->walk);
    skeleton__destroy(program->skeleton);
    free(program);
}

bool program_has_hook(const struct program *program, enum hook hook)
{
    return program->hooks[hook].links[0];
}

bool program_set_hook(struct program *program, enum hook hook, bool wanted, struct error *error)
{
    struct bpf_program **programs = program->hooks[hook].programs;
    struct bpf_link **links = program->hooks[hook].links;
    bool attached = wanted;
    for (size_t i = 0; attached && i < PROGRAMS_PER_HOOK && programs[i]; i++) {
        links[i] = links[i] ? links[i] : bpf_program__attach(programs[i]);
        if (!links[i])
            attached = error_fail(error, "the kernel refused the hook %s: %s",
                                  bpf_program__section_name(programs[i]), strerror(errno));
    }
    for (size_t i = PROGRAMS_PER_HOOK; !attached && i-- > 0;) {
        bpf_link__destroy(links[i]);
        links[i] = NULL;
    }
    return attached == wanted;
}

struct settings *program_settings(struct program *program)
{
    return &program->skeleton->bss->settings;
}

/* Returns what the program did, or -1. A negative `cpu` is the one that we are on. */
static int run(const struct bpf_program *program, int cpu, uint64_t first, uint64_t second)
{
    uint64_t arguments[] = {first, second};
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof arguments,
                .flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU, .cpu = cpu < 0 ? 0 : (__u32)cpu);
    return bpf_prog_test_run_opts(bpf_program__fd(program), &options) ? -1 : (int)options.retval;
}

const struct findings *program_look_around(struct program *program)
{
    struct timespec unused; /* to answer, the scheduler brings its clock up to date */
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &unused);
    run(program->skeleton->progs.look_around, -1, 0, 0);
    return &program->skeleton->bss->findings;
}

static uint64_t times_skipped(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    __u32 size = sizeof info;
    if (program)
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    return info.recursion_misses;
}

unsigned program_take_misses(struct program *program)
{
    unsigned missed = 0;
    for (enum miss miss = 0; miss < MISS_KINDS; miss++) {
        uint64_t count = __atomic_load_n(&program->skeleton->bss->misses[miss], __ATOMIC_RELAXED);
        missed |= (unsigned)(count != program->misses[miss]) << miss;
        program->misses[miss] = count;
    }
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        if (!program_has_hook(program, hook) || program->hooks[hook].miss == MISS_KINDS)
            continue;
        uint64_t count = times_skipped(program->hooks[hook].programs[0]) +
                         times_skipped(program->hooks[hook].programs[1]);
        missed |= (unsigned)(count != program->hooks[hook].skipped) << program->hooks[hook].miss;
        program->hooks[hook].skipped = count;
    }
    return missed;
}

int program_ring_fd(const struct program *program)
{
    return bpf_map__fd(program->skeleton->maps.ring);
}

void program_drain(struct program *program, report_list *reports)
{
    program->drained = reports;
    ring_buffer__consume(program->ring);
}

bool program_walk(struct program *program, report_list *reports)
{
    int fd = bpf_iter_create(bpf_link__fd(program->walk));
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

bool program_fetch_task(struct program *program, uint64_t task, uint64_t counts_address,
                        report_list *reports)
{
    if (run(program->skeleton->progs.read_task, -1, task, counts_address) < 0)
        return false;
    reports_add(reports, &program->skeleton->bss->task_answer.totals.report);
    return true;
}

static bool empty_marks(struct program *program, struct map *marks)
{
    int fd = bpf_map__fd(program->skeleton->maps.marks);
    __u64 tasks[MARKS_AT_A_TIME], addresses[MARKS_AT_A_TIME], position = 0;
    for (;;) {
        __u32 count = MARKS_AT_A_TIME;
        int status = bpf_map_lookup_and_delete_batch(fd, &position, &position, tasks, addresses,
                                                     &count, NULL);
        if (status != 0 && status != -ENOENT)
            return false;
        for (__u32 i = 0; i < count; i++)
            map_insert(marks, tasks[i], NULL)->number = addresses[i];
        if (status == -ENOENT)
            return true;
    }
}

bool program_take_marks(struct program *program, struct map *marks)
{
    bool taken = empty_marks(program, marks);
    /* A wake-up that this hid until now is of a task that is about to be fetched. */
    memset(program->skeleton->bss->recent_marks, 0, sizeof program->skeleton->bss->recent_marks);
    return taken;
}

bool program_read_memory(struct program *program, uint64_t task, uint64_t born_ns, uint64_t *bytes)
{
    bool alive = run(program->skeleton->progs.read_memory, -1, task, born_ns) > 0;
    *bytes = alive ? program->skeleton->bss->resident_pages * program->page_bytes : 0;
    return alive;
}

const struct cpu_totals *program_read_cpu(struct program *program, int cpu, bool governed)
{
    struct skeleton *skeleton = program->skeleton;
    return run(skeleton->progs.read_cpu, cpu, governed, 0) < 0 ? NULL : &skeleton->bss->cpu_answer;
}

bool program_set_event(struct program *program, int cpu, unsigned index, int fd)
{
    int map = bpf_map__fd(program->skeleton->maps.perf_events);
    __u32 key = (__u32)cpu * EVENTS_PER_CPU + index;
    return (fd < 0 ? bpf_map_delete_elem(map, &key) : bpf_map_update_elem(map, &key, &fd, 0)) == 0;
}

int program_fault_handler(const struct program *program, enum fault_kind kind)
{
    const struct bpf_program *handlers[] = {
        [FAULTS_ALL] = program->skeleton->progs.on_fault,
        [FAULTS_MINOR] = program->skeleton->progs.on_minor_fault,
        [FAULTS_MAJOR] = program->skeleton->progs.on_major_fault,
    };
    return bpf_program__fd(handlers[kind]);
}
