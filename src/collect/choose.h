/* Picks the source by trying it, and steps down with one line that says why and how to step up. */
#pragma once

#include "collect/rig.h"

/* The rig, with its events open; or NULL where the target, or a source that was named, fails. */
struct rig *choose_rig(const struct collector_config *config, int epoll_fd, struct error *error);
void rig_destroy(struct rig *rig);
