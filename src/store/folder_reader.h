/* The frames of a folder, or of one segment, for store/recording.h, whose calls these mirror. */
#pragma once

#include "store/folder_index.h"
#include "store/recording.h"

struct folder_reader;

/* Borrows `fd` and `name`. Describes the runs in the span as one in `run`, which the caller frees.
 */
struct folder_reader *folder_reader_open(int fd, const char *name, const struct span *span,
                                         struct run_info *run, struct error *error);
/* Accepts NULL. */
void folder_reader_close(struct folder_reader *reader);

const char *folder_reader_remark(const struct folder_reader *reader);
const struct folder_index *folder_reader_index(const struct folder_reader *reader);
enum recording_status folder_reader_next(struct folder_reader *reader, struct frame **frame,
                                         struct error *error);
struct frame *folder_reader_reread(struct folder_reader *reader, uint64_t index, bool with_profile);
void folder_reader_seek(struct folder_reader *reader, struct span span);
void folder_reader_seek_seq(struct folder_reader *reader, uint64_t seq);
void folder_reader_lead_in(struct folder_reader *reader, uint64_t lead_ns);
bool folder_reader_is_leading_in(const struct folder_reader *reader);
bool folder_reader_follow(struct folder_reader *reader);
