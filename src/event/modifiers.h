/* perf's modifiers: the letters after an event's last colon or slash, as in cycles:upp. */
#pragma once

#include "event/event.h"

#define MODIFIERS_HELP "u (user), k (kernel), h (hypervisor), p (precise), G (guest), H (host)"

struct modifiers {
    bool user, kernel, hypervisor;
    bool levels_chosen; /* so those of the three that were not named are left out */
    bool guest, host;
    unsigned precise;
};

/* Adds the letters, or changes nothing and returns false if one is no modifier. */
bool modifiers_parse(struct modifiers *modifiers, const char *letters);
/* Cuts every trailing ":letters" off the name and adds them. */
void modifiers_take(struct modifiers *modifiers, char *name);
void modifiers_apply(const struct modifiers *modifiers, struct perf_event_attr *attr);
