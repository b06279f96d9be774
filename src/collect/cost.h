/*
 * What the kernel spends on our behalf in the watched tasks' time, for the estimate on screen.
 * `make bench BENCH=costs` measures these; docs/reference/performance.md has the method and the
 * machine.
 */
#pragma once

#define COST_OF_COUNTED_SWITCH_NS 150
#define COST_OF_SWITCH_RECORD_NS 1450
/* For both sets of the task source. */
#define COST_OF_FOLLOWED_SWITCH_NS 3700
#define COST_OF_INTERRUPT_NS 11800
#define COST_OF_SOFTWARE_SAMPLE_NS 1000
/* An assumption, for bare metal. A guest's is measured at the start. */
#define COST_OF_HARDWARE_READ_NS 30
