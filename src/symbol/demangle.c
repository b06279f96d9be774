#include "symbol/demangle.h"

#include <inttypes.h>
#include <setjmp.h>
#include <string.h>
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Fedora and RHEL */
#endif

#include "base/hash.h"

#define ELLIPSIS "..."

typedef int demangler(const char *name, int options, demangle_callbackref take, void *context);

struct output {
    char text[SYMBOL_NAME_LIMIT + 1];
    size_t length;
    jmp_buf full;
};

void symbol_name_append(struct strbuf *out, const char *name, size_t length)
{
    bool cut = length > SYMBOL_NAME_LIMIT;
    if (cut) {
        length = SYMBOL_NAME_LIMIT - strlen(ELLIPSIS);
        while (length > 0 && (name[length] & 0xc0) == 0x80)
            length--;
    }
    strbuf_append(out, name, length);
    if (cut)
        strbuf_puts(out, ELLIPSIS);
}

/* Back references let a short symbol stand for gigabytes, and there is no other way to stop. */
static void take_piece(const char *piece, size_t length, void *context)
{
    struct output *output = context;
    length = u64_min(length, sizeof output->text - output->length);
    if (length)
        memcpy(output->text + output->length, piece, length);
    output->length += length;
    if (output->length == sizeof output->text)
        longjmp(output->full, 1);
}

static bool run(demangler *scheme, const char *name, int options, struct output *output)
{
    output->length = 0;
    if (setjmp(output->full))
        return true;
    return scheme(name, options, take_piece, output) && output->length > 0;
}

static bool run_rust(const char *name, bool whole, struct output *output)
{
#ifdef NO_RUST_DEMANGLER
    (void)name, (void)whole, (void)output;
    return false;
#else
    return run(rust_demangle_callback, name, whole && name[1] == 'Z' ? DMGL_VERBOSE : 0, output);
#endif
}

static bool demangle_as(const char *name, bool whole, struct strbuf *out)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return false;
    struct output output;
    /* Rust's older scheme is also valid C++, so it goes first. */
    if (!run_rust(name, whole, &output) &&
        !run(cplus_demangle_v3_callback, name, whole ? DMGL_PARAMS | DMGL_ANSI : 0, &output))
        return false;
    strbuf_clear(out);
    symbol_name_append(out, output.text, output.length);
    if (whole && output.length > SYMBOL_NAME_LIMIT) /* they may differ only beyond the cut */
        strbuf_printf(out, " [%016" PRIx64 "]", hash_text(0, name));
    return true;
}

bool demangle(const char *name, struct strbuf *out)
{
    return demangle_as(name, false, out);
}

bool demangle_signature(const char *name, struct strbuf *out)
{
    return demangle_as(name, true, out);
}
