/*
 * Records into a folder for good. A thread does the writing, so a disk that is stalled or full
 * holds up nothing: frames wait in memory, and those that find no room there are counted as missed.
 */
#pragma once

#include "store/folder_space.h"

struct folder_writer;

/* Fails if another recorder has the folder. Call it before anything is launched. */
struct folder_writer *folder_writer_open(const char *path, struct keep keep, struct error *error);
/*
 * Once, before the first frame. Frames that are not `live` come from a recording: they wait for the
 * disk, and a failure ends the writing.
 */
bool folder_writer_begin(struct folder_writer *writer, const struct run_info *run, bool live,
                         struct error *error);
/* Name its sites first. `causes` has a bit for each cause of its findings, for the index. */
bool folder_writer_append(struct folder_writer *writer, const struct frame *frame, uint32_t causes,
                          struct error *error);
/* Gives the next thing that the user should be told, such as that the disk is full, if there is
 * one. */
bool folder_writer_take_news(struct folder_writer *writer, struct error *news);
/*
 * Writes what waits, unless the disk stays stalled, and frees the writer. Fails if the last frames
 * could not be written. Accepts NULL.
 */
bool folder_writer_finish(struct folder_writer *writer, struct error *error);
