/*
 * The linker's --wrap=NAME sends every call of NAME to __wrap_NAME, from static libraries too, and
 * calls of __real_NAME to the C library. PORTABLE_WRAPPED in portable.mk lists the names.
 */
#pragma once

/* Declares wrapped_NAME and real_NAME, with the type of NAME. */
#define WRAP(name)                                                                                 \
    __typeof__(name) wrapped_##name __asm__("__wrap_" #name);                                      \
    __typeof__(name) real_##name __asm__("__real_" #name)
