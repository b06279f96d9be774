/*
 * The recent past, for rewinding. The last few seconds of frames are held as they are, so their
 * profile sites can still gain names; older ones are packed, and the oldest are dropped to stay
 * within a number of bytes. With a recording behind it, the history reaches the whole of that.
 *
 * A position counts the frames added, from 0, and stays with its frame. Positions from
 * history_first up to, but without, history_end can be had.
 */
#pragma once

#include "model/frame.h"
#include "store/digest.h"
#include "store/recording.h"

#define HISTORY_DEFAULT_BYTES ((size_t)8 << 20)

struct history;

struct history *history_create(size_t limit_bytes);
/* Accepts NULL. */
void history_destroy(struct history *history);

/*
 * For a replay, before the first history_add: the frames added will be those of `reader`, all and
 * in order. If it can seek, old frames are read from it again instead of being kept, so none is
 * ever out of reach; otherwise nothing changes. The reader must outlive the history.
 */
void history_use_recording(struct history *history, struct recording_reader *reader);

/* Forgets every frame, as after recording_seek. Positions go on from history_end. */
void history_clear(struct history *history);
/* Retains the frame. */
void history_add(struct history *history, struct frame *frame);

uint64_t history_first(const struct history *history);
uint64_t history_end(const struct history *history);
/* From the start of the oldest frame to the end of the newest. */
uint64_t history_reach_ns(const struct history *history);
size_t history_bytes(const struct history *history);

/* Costs no unpacking. NULL out of range; valid until the next history_add. */
const struct frame_digest *history_digest(const struct history *history, uint64_t position);

/* The frame, for the caller to release; NULL out of range, or if its recording has changed. */
struct frame *history_frame(struct history *history, uint64_t position);

/*
 * Calls `visit` with each frame from `first` up to, but without, `end`, as far as they are in
 * range: the way to plot a task. Profiles may be left out, which makes it many times cheaper than
 * history_frame. The frame is valid during the call only.
 */
typedef void history_visitor(void *context, uint64_t position, const struct frame *frame);
void history_visit(struct history *history, uint64_t first, uint64_t end, history_visitor *visit,
                   void *context);
