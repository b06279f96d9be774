#include "collect/notes.h"

#include <stdlib.h>
#include <string.h>

#include "base/strbuf.h"

static void replace(struct notes *notes, enum note_topic topic, char *line)
{
    free(notes->by_topic[topic]);
    notes->by_topic[topic] = line;
    notes->count = 0;
    for (size_t i = 0; i < NOTE_TOPIC_COUNT; i++)
        if (notes->by_topic[i])
            notes->lines[notes->count++] = notes->by_topic[i];
}

void notes_set(struct notes *notes, enum note_topic topic, const char *format, ...)
{
    struct strbuf line = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&line, format, arguments);
    va_end(arguments);
    replace(notes, topic, strbuf_take(&line));
}

void notes_clear(struct notes *notes, enum note_topic topic)
{
    replace(notes, topic, NULL);
}

bool notes_mention(const struct notes *notes, const char *text)
{
    for (size_t i = 0; i < notes->count; i++)
        if (strstr(notes->lines[i], text))
            return true;
    return false;
}

void notes_free(struct notes *notes)
{
    for (size_t topic = 0; topic < NOTE_TOPIC_COUNT; topic++)
        free(notes->by_topic[topic]);
    *notes = (struct notes){0};
}
