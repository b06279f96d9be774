/*
 * From a sampled address to a name that is right or absent. Follows each process's mappings, and
 * loads symbols on a worker thread: no call here waits for a symbol table, or for a file system
 * that hangs. Calls come from one thread, with the events of a process in the order in which they
 * happened.
 */
#pragma once

#include "model/profile.h"
#include "symbol/mapping.h"

struct symbols;

struct symbols *symbols_create(const struct os *os, const struct symbols_config *config);
void symbols_destroy(struct symbols *symbols);
/* For processes that the user chose. Others get inlined functions only where that costs little. */
void symbols_allow_large_debug_data(struct symbols *symbols);

/* A process that was never announced is read from /proc at its first sample. */
void symbols_note_mapping(struct symbols *symbols, pid_t pid, const struct mapping *mapping);
void symbols_note_fork(struct symbols *symbols, pid_t parent, pid_t child);
void symbols_note_exec(struct symbols *symbols, pid_t pid);
/* Its last thread is long gone and no more samples will come. */
void symbols_forget_process(struct symbols *symbols, pid_t pid);
/* Records were lost, so any mapping may be out of date. */
void symbols_note_loss(struct symbols *symbols);

/* When the addresses that follow were sampled, on the mappings' clock. Generated code changes. */
void symbols_note_time(struct symbols *symbols, uint64_t time_ns);
/* The index of the address's site in `profile`, added if new. Runs for every address sampled. */
uint32_t symbols_locate(struct symbols *symbols, struct profile *profile, pid_t pid,
                        uint64_t address, bool kernel);

/*
 * Names the pending sites whose objects have loaded; true once nothing is pending. Call it again
 * when symbols_ready_fd turns readable, and now and then, by which a hung file system is noticed.
 * Profiles must come in the order of their frames.
 */
bool symbols_name_sites(struct symbols *symbols, struct profile *profile);
/* Readable from the end of a load until symbols_acknowledge, which comes before the naming. */
int symbols_ready_fd(const struct symbols *symbols);
void symbols_acknowledge(struct symbols *symbols);

/* What a --call-graph dwarf sample copied from user space. */
struct user_snapshot {
    uint64_t abi;              /* PERF_SAMPLE_REGS_ABI_* */
    const uint64_t *registers; /* those of symbols_register_mask, lowest bit first */
    const void *stack;
    size_t stack_size;
};

/* For sample_regs_user; 0 where this architecture cannot be unwound. */
uint64_t symbols_register_mask(void);
/* Writes the user-space pc and then each return address. Returns how many, and why no more. */
size_t symbols_unwind(struct symbols *symbols, pid_t pid, const struct user_snapshot *snapshot,
                      uint64_t *addresses, size_t limit, enum stack_cut *cut);

/* What can be read of a task that does not run. A register that is not known is 0. */
struct sleeper_snapshot {
    uint64_t pc, stack_pointer, frame_pointer, return_address;
    bool narrow; /* a 32-bit task */
    const void *stack;
    size_t stack_size;
    const char *maps; /* lines of /proc/PID/maps, which can hang and so is not read here */
    bool may_wait;    /* for unwind rules that are still loading */
};

/* Sets those that it has, in the order of `user_snapshot`. */
void symbols_fill_registers(const struct sleeper_snapshot *snapshot, uint64_t *registers);
/* As symbols_unwind. Returns 0 only if it is worth calling again later. */
size_t symbols_unwind_sleeper(struct symbols *symbols, pid_t pid,
                              const struct sleeper_snapshot *snapshot, uint64_t *addresses,
                              size_t limit, enum stack_cut *cut);
/* The index of a site for a kernel function that is known only by its name. */
uint32_t symbols_add_kernel_name(struct profile *profile, const char *name);
/* As symbols_name_sites, for a profile that belongs to no frame. */
bool symbols_name_apart(struct symbols *symbols, struct profile *profile);
/* Takes in what has loaded, and leaves symbols_ready_fd as it is. */
void symbols_collect(struct symbols *symbols);
