#include "collect/calls/hit_cost.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "os/file.h"

enum {
    BATCHES = 7,
    CALLS_IN_BATCH = 8,
};

#ifdef __x86_64__
__asm__(".pushsection .text\n"
        "hit_cost_stepped: mov %rdi, %rax; ret\n"
        "hit_cost_emulated: push %rbp; pop %rbp; ret\n"
        ".popsection\n");
__attribute__((visibility("hidden"))) void hit_cost_stepped(void), hit_cost_emulated(void);
#else
__attribute__((noinline)) static void hit_cost_stepped(void)
{
    volatile int kept = 0;
    (void)kept;
}

__attribute__((noinline)) static void hit_cost_emulated(void)
{
    __asm__ volatile("nop");
}
#endif

/* The first object is the program. */
static int turn_into_offsets(struct dl_phdr_info *program, size_t size, void *context)
{
    (void)size;
    VEC_FOREACH (site, (uprobe_site_list *)context) {
        uint64_t address = site->offset - program->dlpi_addr;
        for (size_t i = 0; i < program->dlpi_phnum; i++) {
            const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
            if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
                site->offset = address - segment->p_vaddr + segment->p_offset;
        }
    }
    return 1;
}

bool hit_cost_prepare(struct hit_cost *cost, struct uprobe_events *events,
                      const struct perf_port *port, struct error *error)
{
    if (cost->prepared)
        return true;
    int fd = file_open(port->os, O_RDONLY, "%s/self/exe", port->os->proc_root);
    if (fd < 0)
        return error_fail(error, "cannot open ratetop's own file: %s", strerror(-fd));
    struct uprobe_site own[] = {{.fd = fd, .offset = (uintptr_t)hit_cost_stepped},
                                {.fd = fd, .offset = (uintptr_t)hit_cost_emulated}};
    uprobe_site_list sites = {own, ARRAY_COUNT(own), ARRAY_COUNT(own)};
    dl_iterate_phdr(turn_into_offsets, &sites);
    cost->prepared = uprobe_events_define(events, port, &sites, &cost->definition, error);
    close(fd);
    if (cost->prepared)
        hit_cost_measure(cost, port);
    return cost->prepared;
}

static int compare_times(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

static uint64_t median_call_ns(const struct os *os, void (*function)(void))
{
    uint64_t batch_ns[BATCHES];
    for (size_t i = 0; i < BATCHES; i++) {
        uint64_t start_ns = os_now_ns(os, CLOCK_MONOTONIC);
        for (int call = 0; call < CALLS_IN_BATCH; call++)
            function();
        batch_ns[i] = os_now_ns(os, CLOCK_MONOTONIC) - start_ns;
    }
    qsort(batch_ns, BATCHES, sizeof *batch_ns, compare_times);
    return batch_ns[BATCHES / 2] / CALLS_IN_BATCH;
}

void hit_cost_measure(struct hit_cost *cost, const struct perf_port *port)
{
    struct perf_event_attr attr = cost->definition.attr;
    attr.disabled = false;
    int fd = perf_open(port, &attr, 0, -1, -1);
    if (fd < 0)
        return;
    cost->stepped_ns = median_call_ns(port->os, hit_cost_stepped);
    cost->emulated_ns = median_call_ns(port->os, hit_cost_emulated);
    perf_close(port, &fd);
}

void hit_cost_free(struct hit_cost *cost, struct uprobe_events *events,
                   const struct perf_port *port)
{
    if (cost->prepared)
        uprobe_events_remove(events, port, &cost->definition);
    cost->prepared = false;
}
