#include "collect/sample/trace.h"

static void take_chain(struct trace *trace, const struct sample *sample, bool user_only)
{
    uint64_t context = 0;
    bool innermost = false;
    for (size_t i = 0; i < sample->chain_length && trace->depth < PROFILE_STACK_LIMIT; i++) {
        uint64_t address = sample->chain[i];
        if (address >= PERF_CONTEXT_MAX) {
            context = address;
            innermost = true;
            continue;
        }
        bool kernel = context == PERF_CONTEXT_KERNEL && trace->depth == trace->kernel_depth;
        if (address && (kernel ? !user_only : context == PERF_CONTEXT_USER)) {
            trace->addresses[trace->depth++] = address - !innermost;
            trace->kernel_depth += kernel;
        }
        innermost = false;
    }
}

static void take_unwound(struct trace *trace, struct symbols *symbols, const struct sample *sample,
                         pid_t pid)
{
    struct user_snapshot snapshot = {sample->register_abi, sample->registers, sample->stack,
                                     sample->stack_size};
    uint64_t *addresses = trace->addresses + trace->depth;
    size_t count =
        symbols_unwind(symbols, pid, &snapshot, addresses, PROFILE_STACK_LIMIT - trace->depth);
    for (size_t i = 1; i < count; i++)
        addresses[i]--;
    trace->depth += (uint32_t)count;
}

void trace_capture(struct trace *trace, struct symbols *symbols, const struct record *record,
                   const struct sample *sample, pid_t pid, bool user_only)
{
    trace->depth = trace->kernel_depth = 0;
    take_chain(trace, sample, user_only);
    if (sample->registers)
        take_unwound(trace, symbols, sample, pid);
    if (trace->depth)
        return;
    /* A guest's address means nothing in its host, but its weight counts: 0 is in no mapping. */
    trace->kernel_depth = record->sample.cpu_mode == PERF_RECORD_MISC_KERNEL;
    bool ours = trace->kernel_depth || record->sample.cpu_mode == PERF_RECORD_MISC_USER;
    trace->addresses[trace->depth++] = ours ? record->sample.ip : 0;
}

uint32_t trace_locate(const uint64_t *addresses, uint32_t depth, uint32_t kernel_depth,
                      struct symbols *symbols, pid_t pid, struct profile *profile)
{
    uint32_t sites[PROFILE_STACK_LIMIT];
    for (uint32_t i = 0; i < depth; i++)
        sites[i] = symbols_locate(symbols, profile, pid, addresses[i], i < kernel_depth);
    return profile_add_stack(profile, sites, depth);
}
