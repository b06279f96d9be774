/* A recorder's folder for tests, filled without a thread and with any clock. */
#pragma once

#include "store/folder_appender.h"
#include "store/recording.h"

#define FOLDERS_BOOT_WALL_NS (UINT64_C(1790000000) * NS_PER_S)

/* One run of a recorder. */
struct test_recorder {
    struct folder_appender appender;
    uint64_t seq;
    uint64_t uptime_ns;    /* at the end of the last frame */
    uint64_t boot_wall_ns; /* change it to step the clock */
};

/* Starts 100 s after a boot at FOLDERS_BOOT_WALL_NS. These abort on failure. */
void folders_start(struct test_recorder *recorder, const char *path, struct keep keep,
                   uint64_t boot_id);
/* Gives the frame the next second, and writes it. */
void folders_add(struct test_recorder *recorder, struct frame *frame, uint32_t causes);
/* Frames in which pid 10, "app", is half busy and has as many page faults as the frame's number. */
void folders_add_plain(struct test_recorder *recorder, size_t count);
void folders_stop(struct test_recorder *recorder);

/* As frames_random, with rows of every kind. */
struct frame *folders_random_frame(uint64_t *state, uint64_t seq);

/* All that a replay gives. */
struct replayed {
    bool opened;
    VEC(struct frame *) frames;
    size_t damage_count;
    struct error error; /* the last */
    char remark[256];
};

struct replayed folders_replay(const char *path, struct span span);
/* Reads on to the end. */
void folders_read(struct recording_reader *reader, struct replayed *replayed);
void folders_forget(struct replayed *replayed);
