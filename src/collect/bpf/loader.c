#include "collect/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/mem.h"
#include "collect/bpf/relocations.h"
#include "collect/probes/waits_records.h"

/* The room in a table of tasks, unless the machine already has over half as many. */
#define TASKS_IN_A_GROWING_TABLE 65536
#define TASKS_IN_A_FIXED_TABLE 8192

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "embedded_object: .incbin \"ratetop.bpf.o\"\n"
        "embedded_object_end:\n"
        ".popsection");
extern const char embedded_object[] __attribute__((visibility("hidden")));
extern const char embedded_object_end[] __attribute__((visibility("hidden")));

#define PROBE_HOOK_NAME(id, name, ...) [HOOK_OF_PROBE + PROBE_##id] = #name,
static const char *const hook_names[HOOK_COUNT] = {
    [HOOK_LIVES] = "lives",      [HOOK_MIGRATIONS] = "migrations", [HOOK_WAKEUPS] = "wakeups",
    [HOOK_QUEUES] = "queues",    [HOOK_FAULTS] = "faults",         [HOOK_COUNTERS] = "counters",
    PROBE_TABLE(PROBE_HOOK_NAME)};

const char *loader_hook_name(enum hook hook)
{
    return hook_names[hook];
}

enum hook loader_hook_of(const char *name)
{
    size_t length = strcspn(name, "_");
    enum hook hook = 0;
    while (hook < HOOK_COUNT &&
           (strncmp(name, hook_names[hook], length) != 0 || hook_names[hook][length]))
        hook++;
    return hook;
}

static bool is_real_time(void)
{
    struct utsname system;
    return uname(&system) == 0 && strstr(system.version, "PREEMPT_RT");
}

/* Where the lock is not a raw one, PREEMPT_RT sleeps on it, which no hook may. */
static bool ring_lock_can_sleep(void)
{
    struct btf *types = btf__load_vmlinux_btf();
    int id = types ? btf__find_by_name_kind(types, "bpf_ringbuf", BTF_KIND_STRUCT) : -1;
    const struct btf_type *ring = id > 0 ? btf__type_by_id(types, (__u32)id) : NULL;
    bool sleeps = !ring;
    for (int i = 0; ring && i < btf_vlen(ring); i++) {
        const struct btf_type *type = btf__type_by_id(types, btf_members(ring)[i].type);
        sleeps |= strcmp(btf__name_by_offset(types, type->name_off), "spinlock_t") == 0;
    }
    btf__free(types);
    return sleeps;
}

bool loader_check_kernel(struct error *error)
{
    return !is_real_time() || !ring_lock_can_sleep() ||
           error_fail(error, "on this real-time kernel BPF's ring buffer could stop the machine; "
                             "update the kernel to the latest release of its series");
}

/*
 * From Linux 6.1 a hash map can grow safely from any hook. PREEMPT_RT refills its reserve too late
 * for a burst of births.
 */
static bool tables_can_grow(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.1") >= 0 && !is_real_time();
}

static unsigned threads_on_machine(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/loadavg", "re");
    const char *slash = file && fgets(text, sizeof text, file) ? strchr(text, '/') : NULL;
    if (file)
        fclose(file);
    return slash ? (unsigned)strtoul(slash + 1, NULL, 10) : 0;
}

/* Some kernels, such as 6.12.122, lack the helper that reads a counter with its times. */
static bool can_read_times(void)
{
    int map =
        bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, NULL, sizeof(int), sizeof(int), 1, NULL);
    const int size = sizeof(struct bpf_perf_event_value);
    const struct bpf_insn call[] = {
        {BPF_LD | BPF_DW, .dst_reg = 1, .src_reg = BPF_PSEUDO_MAP_FD, .imm = map},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 2},
        {BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = 3, .src_reg = BPF_REG_10},
        {BPF_ALU64 | BPF_ADD, .dst_reg = 3, .imm = -size},
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 4, .imm = size},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value},
        {.code = BPF_JMP | BPF_EXIT},
    };
    int program = map < 0 ? -1
                          : bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL", call,
                                          ARRAY_COUNT(call), NULL);
    if (map >= 0)
        close(map);
    return program >= 0 && close(program) == 0;
}

static size_t offset_in(const struct bpf_object *object, const char *section, const char *name)
{
    const struct btf *types = bpf_object__btf(object);
    const struct btf_type *variables =
        btf__type_by_id(types, (__u32)btf__find_by_name_kind(types, section, BTF_KIND_DATASEC));
    for (int i = 0; i < btf_vlen(variables); i++) {
        const struct btf_var_secinfo *variable = &btf_var_secinfos(variables)[i];
        __u32 text = btf__type_by_id(types, variable->type)->name_off;
        if (strcmp(btf__name_by_offset(types, text), name) == 0)
            return variable->offset;
    }
    abort();
}

size_t loader_variable_offset(const struct bpf_object *object, const char *name)
{
    return offset_in(object, ".bss", name);
}

void *loader_map_variables(const struct bpf_object *object, size_t *size)
{
    const struct bpf_map *map = bpf_object__find_map_by_name(object, ".bss");
    *size = bpf_map__value_size(map);
    void *memory = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool is_among(unsigned hooks, const char *name)
{
    enum hook hook = loader_hook_of(name);
    return hook == HOOK_COUNT || (hooks & 1U << hook);
}

/* With this setting off, Linux 6.1 attaches a program to a function and then never runs it. */
static bool ftrace_is_enabled(void)
{
    FILE *file = fopen("/proc/sys/kernel/ftrace_enabled", "re");
    bool off = file && fgetc(file) == '0';
    if (file)
        fclose(file);
    return !off;
}

static bool has_type(const struct btf *types, const char *name, __u32 kind)
{
    return types && btf__find_by_name_kind(types, name, kind) > 0;
}

/*
 * Linux 6.3 brought the tracepoints of sockets. The programs net_new_* need them. Before it, each
 * of net_old_* stands in if the kernel has its function: one may be built without IPv6.
 */
static bool choose_socket_programs(struct bpf_object *object)
{
    struct btf *types = btf__load_vmlinux_btf();
    bool is_new = has_type(types, "btf_trace_sock_send_length", BTF_KIND_TYPEDEF);
    struct bpf_program *program;
    bpf_object__for_each_program (program, object) {
        const char *name = bpf_program__name(program);
        const char *function = strchrnul(bpf_program__section_name(program), '/') + 1;
        bool iterates = bpf_program__expected_attach_type(program) == BPF_TRACE_ITER;
        if (strncmp(name, "net_old_", strlen("net_old_")) == 0)
            bpf_program__set_autoload(
                program, !is_new && (iterates || has_type(types, function, BTF_KIND_FUNC)));
        else if (strncmp(name, "net_new_", strlen("net_new_")) == 0)
            bpf_program__set_autoload(program, is_new);
    }
    btf__free(types);
    bool usable = is_new || ftrace_is_enabled();
    errno = usable ? errno : EOPNOTSUPP;
    return usable;
}

/* NULL if the kernel's types do not list it. */
static const struct btf_var_secinfo *find_per_cpu(const struct btf *types, const char *name)
{
    int id = types ? btf__find_by_name_kind(types, ".data..percpu", BTF_KIND_DATASEC) : -1;
    const struct btf_type *section = id > 0 ? btf__type_by_id(types, (__u32)id) : NULL;
    for (int i = 0; section && i < btf_vlen(section); i++) {
        const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];
        __u32 text = btf__type_by_id(types, variable->type)->name_off;
        if (strcmp(btf__name_by_offset(types, text), name) == 0)
            return variable;
    }
    return NULL;
}

static __s32 distance(const struct btf_var_secinfo *from, const struct btf_var_secinfo *to)
{
    return from && to ? (__s32)(to->offset - from->offset) : 0;
}

/* See probes/waits_context.h. */
static struct per_cpu_places find_per_cpu_places(void)
{
    struct btf *types = btf__load_vmlinux_btf();
    const struct btf_var_secinfo *queue = find_per_cpu(types, "runqueues");
    const struct btf_var_secinfo *timers = find_per_cpu(types, "timer_bases");
    /* From Linux 6.2 to 6.14 the count follows a pointer in this structure. */
    __s32 hot = distance(queue, find_per_cpu(types, "pcpu_hot"));
    /* A kernel with this variable has a count of disabled interrupts where hardirqs' was. */
    bool shifted = find_per_cpu(types, "local_interrupt_disable_state");
    struct per_cpu_places places = {
        .preempt_count = hot ? hot + (__s32)sizeof(__u64)
                             : distance(queue, find_per_cpu(types, "__preempt_count")),
        .hrtimer_bases = distance(queue, find_per_cpu(types, "hrtimer_bases")),
        .timer_bases = distance(queue, timers),
        .timer_bases_size = timers ? timers->size : 0,
        .hardirq_bits = shifted ? 0x7f000000 : 0x00ff0000,
    };
    btf__free(types);
    return places;
}

/* See TASK_TABLE in kernel/state.h. */
static void size_task_table(struct bpf_map *map, unsigned threads)
{
    bool grows = tables_can_grow();
    uint64_t tasks =
        u64_max(2 * (uint64_t)threads, grows ? TASKS_IN_A_GROWING_TABLE : TASKS_IN_A_FIXED_TABLE);
    bpf_map__set_max_entries(map, (__u32)(tasks / bpf_map__max_entries(map)));
    bpf_map__set_map_flags(map, grows ? BPF_F_NO_PREALLOC : 0);
}

static bool choose_maps(struct bpf_object *object, const struct load_options *options,
                        const struct bpf_object *earlier)
{
    struct bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata");
    size_t size;
    char *values = (char *)bpf_map__initial_value(constants, &size);
    memcpy(values + offset_in(object, ".rodata", "options"), options, sizeof *options);
    if (options->hooks & 1U << (HOOK_OF_PROBE + PROBE_WAITS)) {
        struct per_cpu_places places = find_per_cpu_places();
        memcpy(values + offset_in(object, ".rodata", "per_cpu_places"), &places, sizeof places);
    }
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "perf_events"),
                             options->cpu_count * EVENTS_PER_CPU);
    unsigned threads = threads_on_machine();
    struct bpf_map *map, *old = NULL;
    bpf_object__for_each_map (map, object) {
        old = earlier ? bpf_object__next_map(earlier, old) : NULL;
        if (!is_among(options->hooks, bpf_map__name(map))) {
            bpf_map__set_autocreate(map, false);
        } else if (old && map != constants && bpf_map__autocreate(old)) {
            if (bpf_map__reuse_fd(map, bpf_map__fd(old)) != 0)
                return false;
        } else if (bpf_map__map_flags(map) & BPF_F_NO_PREALLOC) {
            size_task_table(map, threads);
        }
    }
    return true;
}

/* libbpf copies what it needs of the image. */
static struct bpf_object *open_object(unsigned hooks)
{
    LIBBPF_OPTS(bpf_object_open_opts, how, .object_name = "ratetop");
    size_t size = (uintptr_t)embedded_object_end - (uintptr_t)embedded_object;
    char *image = memcpy(mem_resize(NULL, 1, size), embedded_object, size);
    if (!(hooks >> HOOK_OF_PROBE))
        relocations_drop_probes(image);
    struct bpf_object *object = bpf_object__open_mem(image, size, &how);
    free(image);
    return object;
}

struct bpf_object *loader_load(unsigned hooks, const struct bpf_object *earlier)
{
    int cpus = libbpf_num_possible_cpus();
    struct bpf_object *object = cpus > 0 ? open_object(hooks) : NULL;
    if (!object)
        return NULL;
    struct bpf_program *program;
    bpf_object__for_each_program (program, object)
        bpf_program__set_autoload(program, is_among(hooks, bpf_program__name(program)));
    bool usable = !(hooks & 1U << (HOOK_OF_PROBE + PROBE_NET)) || choose_socket_programs(object);
    struct load_options options = {(__u32)cpus, hooks,
                                   (hooks & 1U << HOOK_COUNTERS) && can_read_times()};
    if (usable && choose_maps(object, &options, earlier) && bpf_object__load(object) == 0)
        return object;
    int code = errno;
    bpf_object__close(object);
    errno = code;
    return NULL;
}
