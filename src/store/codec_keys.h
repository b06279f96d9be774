/* Keys on the wire: member by member, in the types that their layout declares. */
#pragma once

#include "model/key.h"
#include "store/wire.h"

#define CODEC_KEY_LIMIT 4096 /* bytes of a text or a task's name */

/* What a key that has been read points to. Its texts are in the reader's arena. */
struct key_room {
    union key members[KEY_MEMBER_LIMIT];
    struct task_key tasks[KEY_MEMBER_LIMIT];
};

void codec_put_key(struct wire_out *out, const struct key_layout *layout, union key key);
union key codec_get_key(struct wire_in *in, const struct key_layout *layout, struct key_room *room);
/* Recordings of 0.2 hold a CPU and a task as one text, "3 ffmpeg". */
union key codec_get_joined_key(struct wire_in *in, struct key_room *room);

/* Appends "number,task" or the like. Keys can be read only with a layout of the same types. */
void codec_describe_key(struct strbuf *out, const struct key_layout *layout);
