/*
 * What the kernel spends on our behalf in the watched tasks' time, for the estimate on screen.
 * `make bench BENCH=costs` measures these; docs/performance.md has the method and the machine.
 */
#pragma once

#define COST_OF_COUNTED_SWITCH_NS 20
#define COST_OF_SWITCH_RECORD_NS 1350
/* For both sets of the task source. */
#define COST_OF_FOLLOWED_SWITCH_NS 2600
#define COST_OF_INTERRUPT_NS 8500
#define COST_OF_SOFTWARE_SAMPLE_NS 900
