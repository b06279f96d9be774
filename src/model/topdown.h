/* The metrics of top-down level 1, in percent of the core's slots. */
#pragma once

#define TOPDOWN_SHARE_LIMIT 5

/* In the order of a stacked bar. Only AMD's cores have the last. */
extern const char *const topdown_names[TOPDOWN_SHARE_LIMIT];
