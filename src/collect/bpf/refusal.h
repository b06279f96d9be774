/* Why the BPF program cannot be loaded, and what would help. */
#pragma once

#include "base/error.h"

/* What can be told without the cost of trying. */
bool bpf_check_requirements(struct error *error);
/* For the errno of a load that failed although the requirements were met. */
void bpf_explain_refusal(int code, struct error *error);
