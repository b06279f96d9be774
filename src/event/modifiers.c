#include "event/modifiers.h"

#include <ctype.h>
#include <string.h>

enum {
    MOST_PRECISE = 3
};

bool modifiers_parse(struct modifiers *modifiers, const char *letters)
{
    struct modifiers sum = *modifiers;
    if (letters[strspn(letters, "uUkKhHgGpP")])
        return false;
    sum.user |= !!strpbrk(letters, "uU");
    sum.kernel |= !!strpbrk(letters, "kK");
    sum.guest |= !!strpbrk(letters, "gG");
    /* The one place where letter case matters, as it does in perf. */
    sum.hypervisor |= !!strchr(letters, 'h');
    sum.host |= !!strchr(letters, 'H');
    sum.levels_chosen |= sum.user || sum.kernel || sum.hypervisor;
    for (const char *at = letters; *at; at++)
        sum.precise += *at == 'p' || *at == 'P';
    if (sum.precise > MOST_PRECISE)
        return false;
    *modifiers = sum;
    return true;
}

/* libpfm4's spelling of a level: u=1, k=0. What it makes of them depends on the host's core. */
static bool parse_level(struct modifiers *modifiers, const char *text)
{
    if (strlen(text) != strlen("u=1") || !strchr("uUkKhH", text[0]) || text[1] != '=' ||
        !strchr("01", text[2]))
        return false;
    modifiers->levels_chosen = true;
    return text[2] == '0' || modifiers_parse(modifiers, (char[]){(char)tolower(text[0]), 0});
}

void modifiers_take(struct modifiers *modifiers, char *name)
{
    char *colon;
    while ((colon = strrchr(name, ':')) && colon[1] &&
           (modifiers_parse(modifiers, colon + 1) || parse_level(modifiers, colon + 1)))
        *colon = '\0';
}

void modifiers_apply(const struct modifiers *modifiers, struct perf_event_attr *attr)
{
    if (modifiers->levels_chosen) {
        /* libpfm4 may have read a level earlier in the name; the levels add up. */
        bool limited = attr->exclude_user || attr->exclude_kernel;
        attr->exclude_user = !modifiers->user && (!limited || attr->exclude_user);
        attr->exclude_kernel = !modifiers->kernel && (!limited || attr->exclude_kernel);
        attr->exclude_hv = !modifiers->hypervisor;
    }
    if (modifiers->guest || modifiers->host) {
        attr->exclude_guest = !modifiers->guest;
        attr->exclude_host = !modifiers->host;
    }
    if (modifiers->precise)
        attr->precise_ip = modifiers->precise;
}
