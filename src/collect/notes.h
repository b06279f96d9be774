/* The standing notes: at most one line on each topic, saying what is missing and how to get it. */
#pragma once

#include "base/common.h"

/* In the order in which they are shown. */
enum note_topic {
    NOTE_REFUSED_PROBE,
    NOTE_DESCRIPTORS,
    NOTE_DETACHED,
    NOTE_HIDDEN,
    NOTE_SOURCE,
    NOTE_NAMESPACE,
    NOTE_USER_ONLY,
    NOTE_EVENTS,
    NOTE_SILENT,
    NOTE_MULTIPLEXING,
    NOTE_CAVEAT,
    NOTE_HOOKS,
    NOTE_SOCKETS,
    NOTE_PROFILE,
    NOTE_UNFOLLOWED,
    NOTE_RINGS,
    NOTE_TOPIC_COUNT,
};

struct notes {
    char *by_topic[NOTE_TOPIC_COUNT];
    const char *lines[NOTE_TOPIC_COUNT];
    size_t count;
};

void notes_set(struct notes *notes, enum note_topic topic, const char *format, ...)
    PRINTF_LIKE(3, 4);
void notes_clear(struct notes *notes, enum note_topic topic);
/* Whether any note contains that text. */
bool notes_mention(const struct notes *notes, const char *text);
void notes_free(struct notes *notes);
