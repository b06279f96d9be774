#include "model/topdown.h"

const char *const topdown_names[TOPDOWN_SHARE_LIMIT] = {
    "retiring", "bad_speculation", "frontend_bound", "backend_bound", "smt_contention",
};
