/*
 * Compresses the counts of successive frames, as codec_put_counts writes them, and restores them
 * byte for byte. Tasks, counts and fields are arithmetic-coded, each number beside that of the same
 * task in an earlier frame, which a general compressor cannot find. New texts and the other
 * sections are left over for one.
 *
 * What it writes says what shape each field has, so it restores fields that it does not know.
 */
#pragma once

#include "store/transcoder.h"

/* These consume their input and append to their output. A fault there spoils the model. */
void counts_model_pack(struct transcoder *model, struct wire_in *counts, struct strbuf *coded,
                       struct wire_out *rest);
void counts_model_unpack(struct transcoder *model, const void *coded, size_t coded_size,
                         struct wire_in *rest, struct wire_out *counts);
