/*
 * The files of a folder that is recorded into, and their limits. It writes only to files that it
 * has just created, and removes only segments of its own, so others may have put anything there.
 */
#pragma once

#include "store/segment.h"

#define KEEP_DEFAULT_BYTES ((uint64_t)1 << 30)
#define KEEP_LEAST_BYTES ((uint64_t)64 << 10)
#define KEEP_DEFAULT_NS (NS_PER_S * 86400 * 7)

struct keep {
    uint64_t bytes;
    uint64_t ns;
};

struct kept_segment {
    struct segment_name name;
    uint64_t sizes[2]; /* of its chunks, and of their index */
    int64_t end_ns; /* of its last frame, since this boot; a step of the wall clock is none here */
};

struct folder_space {
    int fd;
    struct keep keep;
    bool is_shared;                    /* other users can write to it */
    bool has_group;                    /* it is ours and setgid, so its group may read the files */
    VEC(struct kept_segment) segments; /* oldest first */
    uint64_t next_number;
    uint64_t last_seq;   /* of the frames that were there */
    uint64_t used_bytes; /* as du counts them */
    uint64_t peak_bytes;
    uint64_t block_bytes;
    uint64_t segment_bytes; /* a segment is full with so many, or when it covers segment_ns */
    uint64_t segment_ns;
};

/* Locks the folder against a second recorder. A missing one is created. */
bool folder_space_open(struct folder_space *space, const char *path, struct keep keep,
                       struct error *error);
/* Finds the segments that are there, and completes their indexes. `now` is the first new frame. */
void folder_space_survey(struct folder_space *space, uint64_t boot_id,
                         const struct frame_mark *now);
void folder_space_close(struct folder_space *space);

/* Adds a segment, and opens its two files. Returns 0 or an errno. */
int folder_space_create(struct folder_space *space, uint64_t wall_ns, int fds[2]);
/*
 * Appends to one file of the newest segment, after making room. A failure leaves the file as it
 * was, and returns an errno: E2BIG if the bytes do not fit within the limit.
 */
int folder_space_append(struct folder_space *space, const int fds[2], size_t which,
                        const struct strbuf *bytes);
/* Removes the newest segment, if it has no chunk. */
void folder_space_drop_empty(struct folder_space *space);
/* Says when the newest segment's last frame ended, and removes the segments that are too old. */
void folder_space_expire(struct folder_space *space, uint64_t boot_ns);
/*
 * For a full disk: removes the oldest segment, and says if it did. Half of the past always stays,
 * since it shows what filled the disk.
 */
bool folder_space_give_way(struct folder_space *space);
