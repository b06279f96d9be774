#include "os/processor.h"

#include <stdlib.h>
#include <string.h>

#include "os/file.h"

/* The kernel's numbers, as in "cpu:type:x86,ven0002fam0019mod0011:feature:,0000,0001,...". */
enum {
    X86_INTEL = 0,
    X86_AMD = 2,
    X86_HYGON = 9,
};
#define HYPERVISOR_FEATURE ",009F"

static unsigned hex_after(const char *text, const char *label)
{
    char digits[5] = {0};
    const char *at = strstr(text, label);
    if (at)
        strncpy(digits, at + strlen(label), sizeof digits - 1);
    return (unsigned)strtoul(digits, NULL, 16);
}

struct processor processor_identify(const struct os *os)
{
    struct processor processor = {0};
    struct strbuf text = {0};
    if (file_read(os, &text, "%s/devices/system/cpu/cpu0/regs/identification/midr_el1",
                  os->sys_root) == 0) {
        processor.vendor = VENDOR_ARM;
        processor.midr = (uint32_t)strtoull(strbuf_text(&text), NULL, 16);
    } else if (file_read(os, &text, "%s/devices/system/cpu/modalias", os->sys_root) == 0 &&
               strstr(strbuf_text(&text), "x86,ven")) {
        unsigned vendor = hex_after(text.bytes, "ven");
        processor.vendor = vendor == X86_INTEL                        ? VENDOR_INTEL
                           : vendor == X86_AMD || vendor == X86_HYGON ? VENDOR_AMD
                                                                      : VENDOR_OTHER;
        processor.family = hex_after(text.bytes, "fam");
        processor.model = hex_after(text.bytes, "mod");
        processor.guest = strstr(text.bytes, HYPERVISOR_FEATURE) != NULL;
    }
    strbuf_free(&text);
    return processor;
}
