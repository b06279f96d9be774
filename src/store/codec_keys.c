#include "store/codec_keys.h"

#include <stdlib.h>
#include <string.h>

enum {
    JOINED_DIGIT_LIMIT = 9, /* so that the number fits an int32_t */
};

void codec_put_key(struct wire_out *out, const struct key_layout *layout, union key key)
{
    for (size_t i = 0; i < key_member_count(layout); i++) {
        union key member = key_member(layout, key, i);
        if (layout->members[i].type == KEY_TYPE_NUMBER ||
            layout->members[i].type == KEY_TYPE_BOOLEAN) {
            wire_put(out, (uint32_t)member.number);
        } else if (layout->members[i].type == KEY_TYPE_TEXT) {
            wire_put_text(out, member.text, CODEC_KEY_LIMIT);
        } else {
            wire_put(out, member.task->id);
            if (member.task->id) {
                wire_put(out, (uint32_t)member.task->pid);
                wire_put(out, (uint32_t)member.task->tid);
            }
            wire_put_text(out, member.task->name, CODEC_KEY_LIMIT);
        }
    }
}

static int32_t get_int32(struct wire_in *in)
{
    return (int32_t)wire_get_up_to(in, UINT32_MAX);
}

union key codec_get_key(struct wire_in *in, const struct key_layout *layout, struct key_room *room)
{
    size_t count = key_member_count(layout);
    for (size_t i = 0; i < count; i++) {
        if (layout->members[i].type == KEY_TYPE_NUMBER) {
            room->members[i].number = get_int32(in);
        } else if (layout->members[i].type == KEY_TYPE_BOOLEAN) {
            room->members[i].number = get_int32(in);
            if (room->members[i].number < -1 || room->members[i].number > 1)
                wire_refuse(in, "a key is neither true, false nor unknown");
        } else if (layout->members[i].type == KEY_TYPE_TEXT) {
            room->members[i].text = wire_get_required_text(in, CODEC_KEY_LIMIT);
        } else {
            struct task_key *task = &room->tasks[i];
            task->id = wire_get(in);
            task->pid = task->id ? get_int32(in) : 0;
            task->tid = task->id ? get_int32(in) : 0;
            task->name = wire_get_required_text(in, CODEC_KEY_LIMIT);
            room->members[i].task = task;
        }
    }
    return count == 1 ? room->members[0] : (union key){.members = room->members};
}

union key codec_get_joined_key(struct wire_in *in, struct key_room *room)
{
    const char *text = wire_get_required_text(in, CODEC_KEY_LIMIT);
    size_t digits = strspn(text, "0123456789");
    bool has_cpu = digits > 0 && digits <= JOINED_DIGIT_LIMIT && text[digits] == ' ';
    room->tasks[1] = (struct task_key){.name = has_cpu ? text + digits + 1 : text};
    room->members[0].number = has_cpu ? (int32_t)strtol(text, NULL, 10) : -1;
    room->members[1].task = &room->tasks[1];
    return (union key){.members = room->members};
}

void codec_describe_key(struct strbuf *out, const struct key_layout *layout)
{
    static const char *const words[] = {[KEY_TYPE_NUMBER] = "number",
                                        [KEY_TYPE_TEXT] = "text",
                                        [KEY_TYPE_TASK] = "task",
                                        [KEY_TYPE_BOOLEAN] = "boolean"};
    for (size_t i = 0; i < key_member_count(layout); i++)
        strbuf_printf(out, "%s%s", i ? "," : "", words[layout->members[i].type]);
}
