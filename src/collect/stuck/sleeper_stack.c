#include "collect/stuck/sleeper_stack.h"

#include "base/mem.h"
#include "base/text.h"

/* A name from a C++ template can be longer than a whole stack should be. */
#define NAME_LENGTH_LIMIT 200
/* Of the text, for the mark of a cut. */
#define SPARE_LENGTH 32
/* Unwind rules may be on a file system that hangs. */
#define MOST_TRIES 32

struct sleeper_stack {
    pid_t pid;
    unsigned tries;
    struct stack_copy copy; /* until it is unwound */
    struct frame_registers registers;
    struct profile *profile; /* from then on; it has this one stack */
    char *function, *frames; /* once that is named */
};

struct sleeper_stack *sleeper_stack_create(struct stack_copy *copy, pid_t pid,
                                           struct frame_registers registers)
{
    struct sleeper_stack *stack = mem_zeroed(1, sizeof *stack);
    *stack = (struct sleeper_stack){.pid = pid, .copy = *copy, .registers = registers};
    *copy = (struct stack_copy){0};
    return stack;
}

void sleeper_stack_destroy(struct sleeper_stack *stack)
{
    if (!stack)
        return;
    stack_copy_free(&stack->copy);
    if (stack->profile)
        profile_destroy(stack->profile);
    free(stack->function);
    free(stack->frames);
    free(stack);
}

/* Returns false while unwind rules are still loading. */
static bool unwind(struct sleeper_stack *stack, struct symbols *symbols)
{
    const struct stack_copy *copy = &stack->copy;
    uint64_t addresses[PROFILE_STACK_LIMIT / 2];
    enum stack_cut cut = STACK_WHOLE;
    size_t count = 0;
    if (copy->maps && *copy->maps) {
        struct sleeper_snapshot snapshot = {
            .pc = copy->pc,
            .stack_pointer = copy->sp,
            .frame_pointer = stack->registers.frame_pointer,
            .return_address = stack->registers.return_address,
            .narrow = copy->narrow,
            .stack = copy->bytes,
            .stack_size = copy->size,
            .maps = copy->maps,
            .may_wait = stack->tries++ < MOST_TRIES,
        };
        count = symbols_unwind_sleeper(symbols, stack->pid, &snapshot, addresses,
                                       ARRAY_COUNT(addresses), &cut);
        if (!count)
            return false;
    }
    uint32_t sites[PROFILE_STACK_LIMIT], depth = 0;
    stack->profile = profile_create(&(struct profile_setup){.event = ""});
    for (char *rest = copy->kernel, *name;
         (name = strsep(&rest, "\n")) && *name && depth < PROFILE_STACK_LIMIT - count;)
        sites[depth++] = symbols_add_kernel_name(stack->profile, name);
    /* Each address is just past a call, or past the instruction that entered the kernel. */
    for (size_t i = 0; i < count; i++)
        sites[depth++] =
            symbols_locate(symbols, stack->profile, stack->pid, addresses[i] - 1, false);
    if (depth)
        profile_add_cut_stack(stack->profile, sites, depth, cut);
    stack_copy_free(&stack->copy);
    return true;
}

/* The C library tells how a task sleeps, but not why. A static program has it under such names. */
static bool is_runtime(const struct profile_object *object, const char *symbol)
{
    return text_matches_words(object->name, "libc.so libc- libc.musl libpthread ld-linux ld-musl "
                                            "libstdc++ libc++ [vdso]") ||
           text_matches_words(symbol, "__ pthread_ std:: runtime. syscall. internal/ _start.");
}

static const char *innermost_function(const struct profile *profile,
                                      const struct profile_stack *frames)
{
    const char *in_runtime = NULL;
    for (uint32_t i = 0; i < frames->depth; i++) {
        const struct profile_site *site = &profile->sites.items[frames->sites[i]];
        const struct profile_object *object = &profile->objects.items[site->object];
        if (object->kernel)
            continue;
        /* Past a stripped program's frames, a name would be that of a distant caller. */
        if (!is_runtime(object, site->symbol ? site->symbol : ""))
            return site->symbol ? site->symbol : in_runtime ? in_runtime : "";
        in_runtime = site->symbol ? site->symbol : in_runtime;
    }
    return in_runtime ? in_runtime : "";
}

static void append_frame(struct strbuf *out, const struct profile *profile, uint32_t index)
{
    const struct profile_site *site = &profile->sites.items[index];
    const struct profile_object *object = &profile->objects.items[site->object];
    size_t start = out->length;
    if (site->symbol)
        strbuf_printf(out, "%.*s%s", NAME_LENGTH_LIMIT, site->symbol,
                      object->kernel ? SLEEP_STACK_KERNEL_MARK : "");
    else
        strbuf_printf(out, *object->name == '[' ? "%.*s" : "[%.*s]", NAME_LENGTH_LIMIT,
                      object->name);
    for (size_t i = start; i < out->length; i++)
        if (out->bytes[i] == SLEEP_STACK_SEPARATOR)
            out->bytes[i] = ':';
}

static char *fold(const struct profile *profile, const struct profile_stack *frames)
{
    struct strbuf text = {0};
    uint32_t depth = 0;
    for (; depth < frames->depth; depth++) {
        append_frame(&text, profile, frames->sites[depth]);
        if (text.length + depth > SLEEP_STACK_TEXT_LIMIT - SPARE_LENGTH)
            break;
    }
    strbuf_clear(&text);
    strbuf_puts(&text, frames->cut || depth < frames->depth ? SLEEP_STACK_CUT : "");
    while (depth--) {
        if (text.length)
            strbuf_putc(&text, SLEEP_STACK_SEPARATOR);
        append_frame(&text, profile, frames->sites[depth]);
    }
    return strbuf_take(&text);
}

bool sleeper_stack_name(struct sleeper_stack *stack, struct symbols *symbols, bool followed)
{
    if (stack->frames)
        return true;
    if (!stack->profile) {
        if (!followed) /* it may have run another program since its last sleep */
            symbols_forget_process(symbols, stack->pid);
        bool unwound = unwind(stack, symbols);
        if (!followed)
            symbols_forget_process(symbols, stack->pid);
        if (!unwound)
            return false;
    }
    if (!symbols_name_apart(symbols, stack->profile))
        return false;
    const struct profile_stack none = {0};
    const struct profile_stack *frames =
        stack->profile->stacks.count ? &stack->profile->stacks.items[0] : &none;
    profile_seal(stack->profile);
    stack->function = mem_strndup(innermost_function(stack->profile, frames), NAME_LENGTH_LIMIT);
    stack->frames = fold(stack->profile, frames);
    return true;
}

bool sleeper_stack_is_named(const struct sleeper_stack *stack)
{
    return stack && stack->frames && *stack->frames;
}

struct sleep_stack sleeper_stack_text(const struct sleeper_stack *stack)
{
    return (struct sleep_stack){stack->function, stack->frames, 0};
}

uint32_t sleeper_stack_add_to(const struct sleeper_stack *stack, struct profile *profile)
{
    const struct profile *own = stack->profile;
    const struct profile_stack *frames = &own->stacks.items[0];
    uint32_t sites[PROFILE_STACK_LIMIT];
    for (uint32_t i = 0; i < frames->depth; i++) {
        struct profile_site site = own->sites.items[frames->sites[i]];
        site.object = profile_add_object(profile, &own->objects.items[site.object]);
        site.moment = 0;
        sites[i] = profile_add_whole_site(profile, site);
    }
    return profile_add_cut_stack(profile, sites, frames->depth, (enum stack_cut)frames->cut);
}
