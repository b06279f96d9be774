/* Tells the census of sleeps what the kernel's reports say of each task. */
#pragma once

#include "collect/bpf/reader.h"
#include "collect/bpf/view.h"

/* For the reports of a read, before they are dropped. */
void sightings_note(const struct kernel_view *view, const struct reader *reader);
