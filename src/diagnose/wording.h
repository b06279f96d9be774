/* Findings in plain words. Nothing here decides: it reads the finding alone. */
#pragma once

#include "base/strbuf.h"
#include "diagnose/finding.h"

/*
 * Appends what follows the name of the row in a sentence, less the full stop: " waited 80% of the
 * time for its cgroup's quota of 0.2 CPUs". The names in it are still untrusted.
 */
void finding_describe(const struct finding *finding, struct strbuf *out);
