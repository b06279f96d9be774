#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/strbuf.h"

/* The fix comes last, so a message that is too long loses its middle. */
static void fit(struct error *error, const struct strbuf *whole)
{
    static const char gap[] = " ... ";
    const char *text = strbuf_text(whole);
    size_t half = (sizeof error->message - sizeof gap) / 2;
    if (whole->length < sizeof error->message)
        snprintf(error->message, sizeof error->message, "%s", text);
    else
        snprintf(error->message, sizeof error->message, "%.*s%s%.*s", (int)half, text, gap,
                 (int)half, text + whole->length - half);
}

PRINTF_LIKE(3, 0)
static void set(struct error *error, enum error_kind kind, const char *format, va_list arguments)
{
    if (!error)
        return;
    struct error fresh = {.kind = kind}; /* an argument may be the old message */
    struct strbuf whole = {0};
    strbuf_vprintf(&whole, format, arguments);
    fit(&fresh, &whole);
    strbuf_free(&whole);
    *error = fresh;
}

bool error_fail(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set(error, ERROR_FAILURE, format, arguments);
    va_end(arguments);
    return false;
}

bool error_usage(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set(error, ERROR_USAGE, format, arguments);
    va_end(arguments);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    if (!error)
        return false;
    struct strbuf whole = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&whole, format, arguments);
    va_end(arguments);
    strbuf_printf(&whole, ": %s", error->message);
    fit(error, &whole);
    strbuf_free(&whole);
    return false;
}
