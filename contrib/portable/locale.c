/*
 * UTF-8 or ASCII, and no other character set: for any other, the C library would load one of the
 * system's converters. Where the system has no locale's files, the screen is drawn in ASCII.
 */
#include <locale.h>

#include "base/text.h"
#include "contrib/portable/wrap.h"

WRAP(setlocale);

char *wrapped_setlocale(int category, const char *name)
{
    char *chosen = real_setlocale(category, name);
    return name && chosen && text_locale_is_ascii() ? real_setlocale(category, "C") : chosen;
}
