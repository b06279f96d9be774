#include "doctor/doctor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "base/version.h"
#include "cli/argument.h"
#include "collect/bpf/source.h"
#include "doctor/calibration.h"
#include "doctor/hardware.h"
#include "doctor/resolution.h"
#include "os/lines.h"
#include "os/mounts.h"
#include "os/perf.h"
#include "os/procfs.h"
#include "os/refusal.h"
#include "os/topology.h"
#include "table/value.h"

#define LINE_WIDTH 80
#define DETAIL_COLUMN 26
/* Time stolen by a hypervisor, or a burst of other work, can spoil one try. */
#define CALIBRATION_TRIES 3
/* Room for the default events on about a thousand threads. */
#define AMPLE_DESCRIPTORS 8192
#define KALLSYMS_BYTES_TRIED (128 << 10)

struct doctor {
    const struct os *os;
    struct catalog *catalog;
    struct cpulist cpus;
    bool ascii;
    bool lacks_own_tasks, lacks_machine, lacks_hardware, lacks_bpf;
    struct strbuf *out;
    struct strbuf detail; /* of the line being made */
};

static void write_line(struct doctor *doctor, const char *verdict, const char *subject)
{
    strbuf_printf(doctor->out, "  %-6s%-*s", verdict, DETAIL_COLUMN - 8, subject);
    text_append_wrapped(doctor->out, strbuf_text(&doctor->detail), DETAIL_COLUMN,
                        LINE_WIDTH - DETAIL_COLUMN, doctor->ascii);
    strbuf_putc(doctor->out, '\n');
    strbuf_clear(&doctor->detail);
}

static bool try_open(struct doctor *doctor, enum perf_access access)
{
    const struct os *os = doctor->os;
    struct perf_event_attr attr = perf_software_attr(PERF_COUNT_SW_PAGE_FAULTS);
    attr.exclude_kernel = access != ACCESS_KERNEL;
    bool cpu_wide = access == ACCESS_CPU_WIDE;
    int fd = os->perf_open(os->context, &attr, cpu_wide ? -1 : 0,
                           cpu_wide ? cpulist_next(&doctor->cpus, -1) : -1, -1);
    if (fd >= 0)
        os->perf_close(os->context, fd);
    else
        refusal_explain(os, -fd, access, &doctor->detail);
    return fd >= 0;
}

static bool check_own_tasks(struct doctor *doctor)
{
    doctor->lacks_own_tasks = !try_open(doctor, ACCESS_OWN_TASKS);
    return !doctor->lacks_own_tasks;
}

static bool check_kernel(struct doctor *doctor)
{
    return try_open(doctor, ACCESS_KERNEL);
}

static bool check_machine(struct doctor *doctor)
{
    doctor->lacks_machine = !try_open(doctor, ACCESS_CPU_WIDE);
    return !doctor->lacks_machine;
}

static bool check_bpf(struct doctor *doctor)
{
    struct error error;
    doctor->lacks_bpf = !bpf_source_may_open(doctor->os, &error) || !bpf_source_probe(&error);
    if (doctor->lacks_bpf)
        strbuf_puts(&doctor->detail, error.message);
    return !doctor->lacks_bpf;
}

static bool check_hardware(struct doctor *doctor)
{
    doctor->lacks_hardware =
        catalog_probe(doctor->catalog, "cycles", &doctor->detail) >= SUPPORT_UNSUPPORTED;
    if (!doctor->lacks_hardware && perf_probe_counter(doctor->os).silent) {
        doctor->lacks_hardware = true;
        strbuf_clear(&doctor->detail);
        strbuf_puts(&doctor->detail, REFUSAL_SILENT_COUNTERS);
    }
    return !doctor->lacks_hardware;
}

static bool check_tracepoints(struct doctor *doctor)
{
    return catalog_probe(doctor->catalog, "sched:sched_switch", &doctor->detail) == SUPPORT_OK;
}

/* Hidden addresses read as zeroes. So do those of per-CPU variables, which may come first. */
static bool seek_address(void *visible, char *line)
{
    uint64_t address;
    *(bool *)visible = lines_take_hex(&line, ' ', &address) && address != 0;
    return !*(bool *)visible;
}

static bool check_kernel_symbols(struct doctor *doctor)
{
    const struct os *os = doctor->os;
    int fd = file_open(os, O_RDONLY, "%s/kallsyms", os->proc_root);
    bool visible = false;
    bool readable = fd >= 0 && lines_read(fd, 0, KALLSYMS_BYTES_TRIED, seek_address, &visible) > 0;
    if (fd >= 0)
        close(fd);
    if (visible)
        return true;
    strbuf_puts(&doctor->detail,
                readable ? "hidden; use sudo, or: sysctl kernel.kptr_restrict=0 "
                           "kernel.perf_event_paranoid=1"
                         : "/proc/kallsyms cannot be read, so kernel samples have no names");
    return false;
}

static bool check_cgroups(struct doctor *doctor)
{
    struct strbuf place = {0};
    bool v2 = mounts_find(doctor->os, "cgroup2", &place, NULL);
    bool v1 = mounts_find(doctor->os, "cgroup", &place, NULL);
    strbuf_free(&place);
    if (v1 || v2)
        strbuf_printf(&doctor->detail, "-G and --group-by cgroup, in %s",
                      v1 && v2 ? "v1 and v2"
                      : v1     ? "v1"
                               : "v2");
    else
        strbuf_puts(&doctor->detail, "-G needs a mounted tree: mount -t cgroup2 none DIRECTORY");
    return v1 || v2;
}

static bool check_descriptors(struct doctor *doctor)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    strbuf_printf(&doctor->detail, "%s files", units_grouped_count(limit.rlim_max).text);
    if (limit.rlim_max < AMPLE_DESCRIPTORS)
        strbuf_puts(&doctor->detail, " (an attach takes several a thread: raise ulimit -Hn)");
    return limit.rlim_max >= AMPLE_DESCRIPTORS;
}

static bool check_sample_rate(struct doctor *doctor)
{
    uint64_t rate_hz = perf_max_sample_rate(doctor->os);
    strbuf_printf(&doctor->detail, "%s Hz", units_grouped_count(rate_hz).text);
    if (rate_hz < SAMPLING_DEFAULT_HZ)
        strbuf_puts(&doctor->detail, " (raise kernel.perf_event_max_sample_rate)");
    return rate_hz >= SAMPLING_DEFAULT_HZ;
}

static bool check_ring_memory(struct doctor *doctor)
{
    const struct os *os = doctor->os;
    int64_t per_cpu_kib = 0;
    file_read_number(os, &per_cpu_kib, "%s/sys/kernel/perf_event_mlock_kb", os->proc_root);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (per_cpu_kib <= 0 && limit.rlim_cur == 0) {
        refusal_explain_ring(os, &doctor->detail);
        return false;
    }
    if (limit.rlim_cur == RLIM_INFINITY)
        strbuf_puts(&doctor->detail, "rings of any size");
    else
        strbuf_printf(&doctor->detail, "rings %s a CPU + %s",
                      units_bytes((uint64_t)per_cpu_kib << 10).text,
                      units_bytes(limit.rlim_cur).text);
    return true;
}

static bool check_limits(struct doctor *doctor)
{
    bool ok = check_descriptors(doctor);
    strbuf_puts(&doctor->detail, "; ");
    ok &= check_sample_rate(doctor);
    strbuf_puts(&doctor->detail, "; ");
    ok &= check_ring_memory(doctor);
    return ok;
}

static const struct {
    const char *subject;
    bool (*check)(struct doctor *doctor); /* says what is wrong in `detail` */
    const char *gain;                     /* shown where it says nothing */
} checks[] = {
    {"own tasks", check_own_tasks, "counters and a profile of user code"},
    {"kernel side", check_kernel, "kernel events, kernel functions and off-cpu"},
    {"whole machine", check_machine, "every task, however short its life"},
    {"BPF", check_bpf, "exact rows under any load, --waits and --syscalls"},
    {"hardware counters", check_hardware, "cycles, instructions and misses"},
    {"tracepoints", check_tracepoints, "events such as sched:sched_switch"},
    {"kernel symbols", check_kernel_symbols, "names for kernel functions"},
    {"cgroups", check_cgroups, NULL},
    {"limits", check_limits, NULL},
};

static void write_checks(struct doctor *doctor)
{
    struct utsname system = {0};
    uname(&system);
    strbuf_printf(doctor->out,
                  "ratetop " RATETOP_VERSION " as uid %u on Linux %s, %s, CPUs online: %zu\n",
                  geteuid(), system.release, system.machine, cpulist_count(&doctor->cpus));
    hardware_describe(doctor->os, &doctor->detail);
    write_line(doctor, "", "processor");
    for (size_t i = 0; i < ARRAY_COUNT(checks); i++) {
        bool ok = checks[i].check(doctor);
        if (!doctor->detail.length)
            strbuf_puts(&doctor->detail, checks[i].gain);
        write_line(doctor, ok ? "ok" : "no", checks[i].subject);
    }
}

static void describe_cell(struct strbuf *out, struct cell cell, struct units_text text)
{
    strbuf_printf(out, "%s%s", value_mark(cell.quality),
                  quality_has_value(cell.quality) ? text.text : "-");
}

static void describe_calibration(struct doctor *doctor, const struct calibration *got)
{
    struct strbuf *detail = &doctor->detail;
    describe_cell(detail, got->faults, units_grouped_count(got->faults.value));
    strbuf_puts(detail, " faults, ");
    describe_cell(detail, got->switches, units_grouped_count(got->switches.value));
    strbuf_printf(detail, " of %s switches, ", units_grouped_count(got->own_switches).text);
    describe_cell(detail, got->cpu_ns, units_duration(got->cpu_ns.value, doctor->ascii));
    strbuf_printf(detail, " of %s", units_duration(got->own_cpu_ns, doctor->ascii).text);
}

enum verdict {
    VERDICT_UNAVAILABLE,
    VERDICT_OK,
    VERDICT_WRONG,
};

/* Each of these tries once, and describes the result in `detail` or says why there is none. */
typedef enum verdict attempt(struct doctor *doctor, enum source_kind source, struct error *error);

static enum verdict calibrate(struct doctor *doctor, enum source_kind source, struct error *error)
{
    struct calibration got;
    if (!calibration_run(doctor->os, doctor->catalog, source, &got, error))
        return VERDICT_UNAVAILABLE;
    describe_calibration(doctor, &got);
    return calibration_is_right(&got) ? VERDICT_OK : VERDICT_WRONG;
}

static enum verdict count_loop(struct doctor *doctor, enum source_kind source, struct error *error)
{
    struct loop_counts got;
    if (!hardware_count_loop(doctor->os, doctor->catalog, source, &got, error))
        return VERDICT_UNAVAILABLE;
    if (!quality_has_value(got.total.quality)) {
        error_fail(error, "no counter was free; stop other profilers");
        return VERDICT_UNAVAILABLE;
    }
    const struct {
        const char *label;
        struct cell cell;
    } figures[] = {{"total ", got.total},
                   {", task rows ", got.rows},
                   {", first task ", got.parent},
                   {", cycles ", got.cycles}};
    for (size_t i = 0; i < ARRAY_COUNT(figures); i++) {
        strbuf_puts(&doctor->detail, figures[i].label);
        describe_cell(&doctor->detail, figures[i].cell, units_grouped_count(figures[i].cell.value));
    }
    return hardware_loop_is_right(&got) ? VERDICT_OK : VERDICT_WRONG;
}

static enum verdict share_loop(struct doctor *doctor, enum source_kind source, struct error *error)
{
    struct loop_shares got;
    (void)source;
    if (!hardware_share_loop(doctor->os, doctor->catalog, &got, error))
        return VERDICT_UNAVAILABLE;
    for (size_t i = 0; i < got.count; i++) {
        strbuf_printf(&doctor->detail, "%s%s ", i ? ", " : "", topdown_names[i]);
        if (value_is_known(got.shares[i]))
            strbuf_printf(&doctor->detail, "%.1f%%", got.shares[i].number);
        else
            strbuf_putc(&doctor->detail, '-');
    }
    if (value_is_known(got.of_slots))
        strbuf_printf(&doctor->detail, "; together %.1f%% of slots", got.of_slots.number);
    return hardware_shares_are_right(&got) ? VERDICT_OK : VERDICT_WRONG;
}

/* The subject is the source's name unless one is given. Returns false if the result is wrong. */
static bool write_attempt(struct doctor *doctor, attempt *try, enum source_kind source,
                          const char *subject)
{
    static const char *const words[] = {"no", "ok", "WRONG"};
    struct error error;
    enum verdict verdict = VERDICT_WRONG;
    for (int tries = 0; verdict == VERDICT_WRONG && tries < CALIBRATION_TRIES; tries++) {
        strbuf_clear(&doctor->detail);
        verdict = try(doctor, source, &error);
    }
    const char *lacking = source == SOURCE_BPF && doctor->lacks_bpf          ? "BPF"
                          : source == SOURCE_CPU && doctor->lacks_machine    ? "whole machine"
                          : source == SOURCE_TASK && doctor->lacks_own_tasks ? "own tasks"
                                                                             : NULL;
    if (verdict == VERDICT_UNAVAILABLE && lacking)
        strbuf_printf(&doctor->detail, "needs \"%s\", above", lacking);
    else if (verdict == VERDICT_UNAVAILABLE)
        strbuf_puts(&doctor->detail, error.message);
    char name[32];
    snprintf(name, sizeof name, "source %s", argument_sources[source]);
    write_line(doctor, words[verdict], subject ? subject : name);
    return verdict != VERDICT_WRONG;
}

static bool write_hardware(struct doctor *doctor)
{
    strbuf_printf(doctor->out, "Hardware counters on two tasks, of %s and %s instructions\n",
                  units_grouped_count(LOOP_INSTRUCTIONS).text,
                  units_grouped_count(UINT64_C(2) * LOOP_INSTRUCTIONS).text);
    bool right = write_attempt(doctor, count_loop, SOURCE_BPF, NULL);
    right &= write_attempt(doctor, count_loop, SOURCE_CPU, NULL);
    right &= write_attempt(doctor, count_loop, SOURCE_TASK, NULL);
    return write_attempt(doctor, share_loop, SOURCE_TASK, "top-down") && right;
}

static void write_resolutions(struct doctor *doctor)
{
    struct resolution resolutions[RESOLUTION_COUNT];
    resolution_measure(doctor->os, resolutions);
    strbuf_puts(doctor->out, "Resolution of CPU time, on a running process\n");
    for (const struct resolution *at = resolutions; at < resolutions + RESOLUTION_COUNT; at++) {
        if (at->step_ns)
            strbuf_printf(&doctor->detail, "steps of %s; a reading takes %s",
                          units_duration(at->step_ns, doctor->ascii).text,
                          units_duration(at->read_ns, doctor->ascii).text);
        else
            strbuf_puts(&doctor->detail, "not available");
        write_line(doctor, at->step_ns ? "ok" : "no", at->name);
    }
}

bool doctor_write(const struct os *os, bool ascii, struct strbuf *out, struct error *error)
{
    if (!perf_check_spare_descriptors(os, error) || !procfs_check(os, error))
        return false;
    signal(SIGCHLD, SIG_DFL); /* if ignored, the workload could not be waited for */
    struct doctor doctor = {.os = os, .catalog = catalog_create(os), .ascii = ascii, .out = out};
    topology_read_online(os, &doctor.cpus);
    write_checks(&doctor);
    strbuf_printf(out, "Calibration on %s fresh pages, %d sleeps and %s of CPU\n",
                  units_grouped_count(CALIBRATION_FAULTS).text, CALIBRATION_SLEEPS,
                  units_duration(CALIBRATION_CPU_NS, ascii).text);
    bool all_right = write_attempt(&doctor, calibrate, SOURCE_BPF, NULL);
    for (enum source_kind source = SOURCE_CPU; source <= SOURCE_PROC; source++)
        all_right &= write_attempt(&doctor, calibrate, source, NULL);
    if (!doctor.lacks_hardware)
        all_right &= write_hardware(&doctor);
    write_resolutions(&doctor);
    strbuf_free(&doctor.detail);
    catalog_destroy(doctor.catalog);
    return all_right || error_fail(error, "a source miscounts on this machine: choose another with "
                                          "--source, and put this report in a bug");
}
