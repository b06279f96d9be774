/*
 * From frames to findings. They are a pure function of the frames that an examiner has been given,
 * so a replay finds what the live run found.
 */
#pragma once

#include "diagnose/finding.h"
#include "model/frame.h"

/* The findings of a moment rest on the frames of this long before it. */
#define EXAMINER_WINDOW_NS (5 * NS_PER_S)

struct examiner;

/* `whole_machine` is the run's. */
struct examiner *examiner_create(bool whole_machine);
/* Accepts NULL. */
void examiner_destroy(struct examiner *examiner);

/*
 * Takes the next frame, which it may retain, and sets its `faults`. The
 * findings are valid until the next call, unless retained.
 */
struct findings *examiner_add(struct examiner *examiner, struct frame *frame);
/*
 * The findings of the sum of all those frames, with the troubles that came and went within it.
 * The caller releases them.
 */
struct findings *examiner_summarize(struct examiner *examiner, struct frame *summary);
/* A bit for each cause of a fault that is found now, or that the newest second alone would give. */
uint32_t examiner_suspected(const struct examiner *examiner);
