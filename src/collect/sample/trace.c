#include "collect/sample/trace.h"

static void take_chain(struct trace *trace, const struct sample *sample, uint32_t limit)
{
    uint64_t context = 0;
    bool innermost = false;
    size_t frames = 0;
    for (size_t i = 0; i < sample->chain_length; i++) {
        uint64_t address = sample->chain[i];
        if (address >= PERF_CONTEXT_MAX) {
            context = address;
            innermost = true;
            continue;
        }
        bool kernel = context == PERF_CONTEXT_KERNEL && trace->depth == trace->kernel_depth;
        frames++;
        if (address && trace->depth < PROFILE_STACK_LIMIT &&
            (kernel || context == PERF_CONTEXT_USER)) {
            trace->addresses[trace->depth++] = address - !innermost;
            trace->kernel_depth += kernel;
        }
        innermost = false;
    }
    if (limit)
        trace->cut = frames > PROFILE_STACK_LIMIT         ? STACK_CUT_OWN_LIMIT
                     : frames >= limit                    ? STACK_CUT_KERNEL_LIMIT
                     : trace->depth > trace->kernel_depth ? STACK_CUT_FRAME_POINTER
                                                          : STACK_WHOLE;
}

static void take_unwound(struct trace *trace, struct symbols *symbols, const struct sample *sample,
                         pid_t pid)
{
    struct user_snapshot snapshot = {sample->register_abi, sample->registers, sample->stack,
                                     sample->stack_size};
    uint64_t *addresses = trace->addresses + trace->depth;
    size_t count = symbols_unwind(symbols, pid, &snapshot, addresses,
                                  PROFILE_STACK_LIMIT - trace->depth, &trace->cut);
    for (size_t i = 1; i < count; i++)
        addresses[i]--;
    trace->depth += (uint32_t)count;
}

void trace_capture(struct trace *trace, struct symbols *symbols, const struct record *record,
                   const struct sample *sample, pid_t pid, uint32_t chain_limit)
{
    trace->time_ns = record->time_ns;
    trace->cut = STACK_WHOLE;
    trace->depth = trace->kernel_depth = 0;
    take_chain(trace, sample, chain_limit);
    if (sample->registers)
        take_unwound(trace, symbols, sample, pid);
    if (trace->depth)
        return;
    /* A guest's address means nothing in its host, but its weight counts: 0 is in no mapping. */
    trace->kernel_depth = record->sample.cpu_mode == PERF_RECORD_MISC_KERNEL;
    bool ours = trace->kernel_depth || record->sample.cpu_mode == PERF_RECORD_MISC_USER;
    trace->addresses[trace->depth++] = ours ? record->sample.ip : 0;
}

void trace_ask_for_return_address(struct perf_event_attr *attr)
{
#ifdef __aarch64__
    attr->sample_type |= PERF_SAMPLE_REGS_USER;
    attr->sample_regs_user = UINT64_C(1) << 30; /* the link register */
#else
    attr->sample_type |= PERF_SAMPLE_STACK_USER;
    attr->sample_stack_user = sizeof(uint64_t);
#endif
}

void trace_capture_at_entry(struct trace *trace, const struct record *record,
                            const struct sample *sample, uint32_t chain_limit)
{
    struct sample chain = {.chain = sample->chain, .chain_length = sample->chain_length};
    trace_capture(trace, NULL, record, &chain, 0, chain_limit);
    const uint64_t *caller =
        sample->stack_size >= sizeof *caller ? sample->stack : sample->registers;
    uint64_t *outer = trace->addresses + 1;
    /* From Linux 6.11 the kernel adds the caller itself, if the function begins with push %rbp. */
    if (!caller || !*caller || trace->kernel_depth || trace->depth == PROFILE_STACK_LIMIT ||
        (trace->depth > 1 && *outer == *caller - 1))
        return;
    memmove(outer + 1, outer, (trace->depth++ - 1) * sizeof *outer);
    *outer = *caller - 1;
}

size_t trace_size(const struct trace *trace)
{
    return offsetof(struct trace, addresses) + trace->depth * sizeof *trace->addresses;
}

/* `sites` has `depth` frames already. */
static uint32_t add_stack(const struct trace *trace, uint32_t first, uint32_t *sites,
                          uint32_t depth, struct symbols *symbols, pid_t pid,
                          struct profile *profile)
{
    symbols_note_time(symbols, trace->time_ns);
    uint32_t level = first;
    for (; level < trace->depth && depth < PROFILE_STACK_LIMIT; level++)
        sites[depth++] = symbols_locate(symbols, profile, pid, trace->addresses[level],
                                        level < trace->kernel_depth);
    enum stack_cut cut = level < trace->depth ? STACK_CUT_OWN_LIMIT : trace->cut;
    profile->cuts_unchecked |= cut != STACK_WHOLE;
    return profile_add_cut_stack(profile, sites, depth, cut);
}

uint32_t trace_locate(const struct trace *trace, struct symbols *symbols, pid_t pid,
                      struct profile *profile)
{
    uint32_t sites[PROFILE_STACK_LIMIT];
    return add_stack(trace, 0, sites, 0, symbols, pid, profile);
}

uint32_t trace_locate_runnable(const struct trace *trace, struct symbols *symbols, pid_t pid,
                               struct profile *profile)
{
    uint32_t sites[PROFILE_STACK_LIMIT];
    struct profile_object object = {.id = PROFILE_RUNNABLE_ID, .name = PROFILE_RUNNABLE_NAME};
    sites[0] = profile_add_named_site(profile, profile_add_object(profile, &object),
                                      PROFILE_OFFSET_POOLED, object.name);
    return trace && trace->depth > trace->kernel_depth
               ? add_stack(trace, trace->kernel_depth, sites, 1, symbols, pid, profile)
               : profile_add_stack(profile, sites, 1);
}
