/* Which processor this is, for the few things that the PMU's sysfs files do not say. */
#pragma once

#include "os/os.h"

enum vendor {
    VENDOR_OTHER,
    VENDOR_INTEL,
    VENDOR_AMD,
    VENDOR_ARM, /* any maker's arm64 */
};

struct processor {
    enum vendor vendor;
    unsigned family, model; /* x86 */
    uint32_t midr;          /* arm64: the first CPU's main ID register */
    bool guest;             /* known on x86 only */
};

struct processor processor_identify(const struct os *os);
