/*
 * Compresses the counts of successive frames, as codec_put_counts writes them, and restores them
 * byte for byte. Tasks, counts and fields are arithmetic-coded, each number beside that of the same
 * task in an earlier frame, which a general compressor cannot find. New texts and the other
 * sections are left over for one.
 *
 * What it writes says what shape each field has, so it restores fields that it does not know.
 */
#pragma once

#include "store/wire.h"

struct counts_model;

struct counts_model *counts_model_create(void);
/* Accepts NULL. */
void counts_model_destroy(struct counts_model *model);
/* Whether it has grown so large, or so slow to restore, that a new one should take over. */
bool counts_model_is_full(const struct counts_model *model);

/* These consume their input and append to their output. A fault there spoils the model. */
void counts_model_pack(struct counts_model *model, struct wire_in *counts, struct strbuf *coded,
                       struct wire_out *rest);
void counts_model_unpack(struct counts_model *model, const void *coded, size_t coded_size,
                         struct wire_in *rest, struct wire_out *counts);
