/* Findings in plain words. Nothing here decides: it reads the finding alone. */
#pragma once

#include "diagnose/descriptions.h"

/* Sets `text` and `advice`, in `arena`. The names in them are still untrusted. */
void finding_word(struct finding *finding, struct arena *arena);
