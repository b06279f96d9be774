/* From a complete ledger to a frame whose rows add up and whose cells say how good they are. */
#pragma once

#include "collect/collection.h"

/* Takes the ledger's profile. The caller sets the frame's number. */
struct frame *seal_ledger(struct collection *collection, struct ledger *ledger);
