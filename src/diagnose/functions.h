/* The functions that a finding names. */
#pragma once

#include "diagnose/rule.h"

/* Sets the evidence `function` and `functions`: where these processes' CPU time went, if known. */
void functions_set_running(struct examination *exam, struct finding *finding,
                           const uint64_t *process_ids, size_t count);
/* The function with a fifth or more of that process's samples, copied to `arena`; or NULL. */
const char *functions_find_hottest(struct frame *const *frames, size_t frame_count,
                                   uint64_t process_id, struct arena *arena);
