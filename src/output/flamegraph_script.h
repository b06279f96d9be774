/* The style sheet and the script inside each flame graph. Neither holds any text of a profile. */
#pragma once

extern const char flamegraph_style[], flamegraph_script[];
