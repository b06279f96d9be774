/* Invented runs for the tests of the screen. Every number follows from the frame's `seq`. */
#pragma once

#include "model/frame.h"

#define SCENE_FRAME_COUNT 24
#define SCENE_SPIKE_SEQ 15

/* Two CPUs, a threaded server whose faults spike once, a build of short processes, call stacks. */
struct frame *scene_build(uint64_t seq);
/* 256 hybrid CPUs, one of them offline; values that are scaled or missing; lost samples. */
struct frame *scene_many_cpus(uint64_t seq);
/* Control characters, invalid UTF-8 and wide characters in the names of tasks and functions. */
struct frame *scene_hostile_names(uint64_t seq);
/*
 * A slow machine with every field: a leak, a starved task, a quota, a tree of workers, a process
 * with one busy thread and 500 idle ones, system calls. From SCENE_SPIKE_SEQ on the leak is busier.
 */
struct frame *scene_service(uint64_t seq);
