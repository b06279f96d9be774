#include "diagnose/wording.h"

#include <math.h>

#include "base/units.h"

struct words {
    const struct finding *finding;
    struct strbuf text, advice;
};

#define SAY(...) strbuf_printf(&words->text, __VA_ARGS__)
#define ADVISE(...) strbuf_printf(&words->advice, __VA_ARGS__)
#define KNOWN(id) (words->finding->evidence[EVIDENCE_##id].known)
#define NUMBER(id) (words->finding->evidence[EVIDENCE_##id].number)
#define TEXT(id) (words->finding->evidence[EVIDENCE_##id].text)
#define BYTES(id) (units_bytes(finding_whole(NUMBER(id))).text)
#define TIME(id) (units_duration(finding_whole(NUMBER(id)), true).text)

static const char *plural(double count)
{
    return count == 1 ? "" : "s";
}

static bool blames_victim(const struct finding *finding)
{
    return finding->culprit.name && finding->victim.name &&
           finding->culprit.pid == finding->victim.pid &&
           strcmp(finding->culprit.name, finding->victim.name) == 0;
}

/* "nginx (41) waits 92% of its time" */
static void say_wait(struct words *words)
{
    const struct finding *finding = words->finding;
    party_describe(&finding->victim, &words->text);
    SAY(finding->over ? " waited" : " waits");
    if (!isnan(finding->lost_pct))
        SAY(" %s%.0f%% of its time", finding->estimated ? "about " : "", finding->lost_pct);
}

static void say_culprit(struct words *words)
{
    if (KNOWN(CHILDREN))
        SAY("short-lived children (%s) of ", TEXT(CHILDREN));
    party_describe(&words->finding->culprit, &words->text);
}

/* " Most of the I/O is due to hog (77)." */
static void say_largest_user(struct words *words, const char *what)
{
    if (!words->finding->culprit.name)
        return;
    SAY(" %s %s ", NUMBER(CULPRIT_PCT) > 50 ? "Most" : "The largest part", what);
    if (blames_victim(words->finding) && !KNOWN(CHILDREN)) {
        SAY("is its own.");
        return;
    }
    SAY("is due to ");
    say_culprit(words);
    SAY(".");
}

static void say_cgroup(struct words *words)
{
    if (KNOWN(CGROUP))
        SAY("cgroup %s", TEXT(CGROUP));
    else
        SAY("its cgroup");
}

/* " in 5s" */
static void say_span(struct words *words)
{
    double ns = KNOWN(MEASURED_NS) ? NUMBER(MEASURED_NS) : NUMBER(SPAN_NS);
    struct units_text time =
        units_duration(finding_whole(ns < NS_PER_S ? ns : round(ns / NS_PER_S) * NS_PER_S), true);
    SAY(KNOWN(MEASURED_NS) ? " in the %s for which that was counted" : " in %s", time.text);
}

/* Ends the advice with the command that shows more of a process. */
static void advise_look(struct words *words, const struct party *party, const char *options,
                        const char *shows)
{
    if (party->pid > 0)
        ADVISE("%sratetop -p %d %s shows %s.", words->advice.length ? " " : "", party->pid, options,
               shows);
}

static void word_cpu_contention(struct words *words)
{
    const struct finding *finding = words->finding;
    say_wait(words);
    SAY(" for a CPU");
    if (!finding->culprit.name) {
        SAY(". Who has it is not known.");
        ADVISE("ratetop --why, as root, names who has the CPU.");
        return;
    }
    if (blames_victim(finding) && !KNOWN(CHILDREN)) {
        SAY(", mostly behind its own threads.");
        ADVISE("Give it more CPUs, or fewer threads.");
    } else if (strcmp(KNOWN(CHILDREN) ? TEXT(CHILDREN) : finding->culprit.name,
                      finding->victim.name) == 0) {
        SAY(", above all behind others of its kind: ");
        say_culprit(words);
        SAY(".");
        ADVISE("Give them more CPUs, or run fewer at once.");
    } else {
        SAY(NUMBER(CULPRIT_PCT) > 50 ? ", mostly behind " : ", behind many, and above all ");
        say_culprit(words);
        SAY(".");
        ADVISE("Lower the priority of %s with renice or chrt, or give it other CPUs.",
               finding->culprit.name);
    }
    if (KNOWN(CPU) && KNOWN(IDLE_CPUS)) {
        SAY(" It stays on CPU %.0f while %.0f other%s idle.", NUMBER(CPU), NUMBER(IDLE_CPUS),
            NUMBER(IDLE_CPUS) == 1 ? " is" : "s are");
        ADVISE(" See with taskset -p whether they are pinned.");
    }
    advise_look(words, &finding->culprit, "-g", "what it runs");
}

static void word_cpu_quota(struct words *words)
{
    say_wait(words);
    SAY(" because ");
    say_cgroup(words);
    SAY(" has used up its CPU quota");
    if (KNOWN(QUOTA_CPUS))
        SAY(" of %g CPU%s", NUMBER(QUOTA_CPUS), plural(NUMBER(QUOTA_CPUS)));
    SAY(".");
    say_largest_user(words, "of that CPU time");
    ADVISE("Raise the quota (cpu.max, CPUQuota= or the container's CPU limit), or run less in it.");
}

static void word_memory_limit(struct words *words)
{
    say_wait(words);
    SAY(" for memory, because ");
    say_cgroup(words);
    SAY(" is at its limit of %s.", BYTES(LIMIT_BYTES));
    say_largest_user(words, "of that memory");
    ADVISE(
        "Raise the limit (memory.max, memory.high or the container's), or use less memory in it.");
}

static void word_disk_limit(struct words *words)
{
    say_wait(words);
    SAY(" for the disk %s, because ", TEXT(DEVICE) ? TEXT(DEVICE) : "");
    say_cgroup(words);
    SAY(" has used up its limit of %s.", TEXT(LIMIT) ? TEXT(LIMIT) : "I/O");
    say_largest_user(words, "of the I/O");
    ADVISE("Raise the limit (io.max, or blkio.throttle under cgroup v1), or do less I/O in it.");
}

static void word_cpu_steal(struct words *words)
{
    party_describe(&words->finding->victim, &words->text);
    SAY(" and all else here lose about %.0f%% of their CPU time to the hypervisor.",
        words->finding->lost_pct);
    ADVISE("The host is overloaded, or limits this machine. Nothing in the machine can mend that.");
}

static void word_disk(struct words *words)
{
    const struct finding *finding = words->finding;
    say_wait(words);
    SAY(" for the disk%s%s", KNOWN(DEVICE) ? " " : "", KNOWN(DEVICE) ? TEXT(DEVICE) : "");
    if (KNOWN(SYSCALL))
        SAY(", mostly in %s", TEXT(SYSCALL));
    if (isnan(finding->lost_pct))
        SAY(", as some task does %.0f%% of the time", NUMBER(PRESSURE_PCT));
    SAY(".");
    say_largest_user(words, "of the disk's load");
    if (!finding->culprit.name) {
        SAY(" Who loads the disk is not known.");
        ADVISE("ratetop --why, as root, names who loads it.");
    } else if (!blames_victim(finding)) {
        ADVISE("Slow %s down with ionice or io.max, or give it another disk.",
               finding->culprit.name);
    } else if (KNOWN(SYSCALL) && strstr(TEXT(SYSCALL), "sync")) {
        ADVISE("Sync less often, or use a faster disk.");
    } else {
        ADVISE("Read and write less, or use a faster disk.");
    }
    advise_look(words, &finding->culprit, "--io", "its files");
}

static void word_memory_shortage(struct words *words)
{
    say_wait(words);
    SAY(" for memory: the machine ");
    if (KNOWN(BYTES_PER_S))
        SAY("swaps %s a second.", BYTES(BYTES_PER_S));
    else
        SAY("must reclaim some before it has any to give.");
    say_largest_user(words, "of the memory");
    ADVISE(
        "End or limit what holds the memory, or add some. ratetop --sort rss lists the largest.");
}

static void word_memory_growth(struct words *words)
{
    party_describe(&words->finding->victim, &words->text);
    SAY(" grows steadily, by %s a second. At this rate ", BYTES(BYTES_PER_S));
    if (KNOWN(CGROUP))
        SAY("cgroup %s reaches its limit of %s", TEXT(CGROUP), BYTES(LIMIT_BYTES));
    else
        SAY("the machine runs out of memory");
    SAY(" in %s.", units_duration(finding_whole(NUMBER(SECONDS_LEFT) * NS_PER_S), true).text);
    ADVISE("Look for a leak.");
    advise_look(words, &words->finding->victim, "-g --sample-event page-faults",
                "where it takes new memory");
}

/* ", in read under fetch_page" */
static void say_place(struct words *words)
{
    if (KNOWN(FUNCTIONS))
        SAY(", in %s", TEXT(FUNCTIONS));
    else if (KNOWN(FUNCTION) && KNOWN(SYSCALL) && !strstr(TEXT(SYSCALL), TEXT(FUNCTION)))
        SAY(", in %s under %s", TEXT(SYSCALL), TEXT(FUNCTION));
    else if (KNOWN(FUNCTION) || KNOWN(SYSCALL))
        SAY(", in %s", KNOWN(SYSCALL) ? TEXT(SYSCALL) : TEXT(FUNCTION));
}

/* " It is asleep in read, and has been for 43s." */
static void say_end(struct words *words, const char *subject)
{
    static const struct {
        const char *state, *phrase;
    } doings[] = {
        {"running", "busy"},
        {"queued", "waiting for a CPU"},
        {"throttled", "waiting for its CPU quota"},
        {"disk", "waiting for the disk"},
        {"memory", "waiting for memory"},
    };
    const char *state = TEXT(CULPRIT_STATE);
    if (!state)
        return;
    const char *phrase = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(doings); i++)
        phrase = strcmp(state, doings[i].state) == 0 ? doings[i].phrase : phrase;
    bool stopped = strcmp(state, "stopped") == 0, over = words->finding->over;
    if (!phrase && KNOWN(CULPRIT_ASLEEP_FOR_NS) && !over)
        SAY("%s has been %s for %s", subject, stopped ? "stopped or frozen" : "asleep",
            TIME(CULPRIT_ASLEEP_FOR_NS));
    else if (stopped)
        SAY("%s %s stopped or frozen", subject, over ? "was" : "is");
    else
        SAY("%s %s %s %.0f%% of the time", subject, over ? "was" : "is", phrase ? phrase : "asleep",
            NUMBER(CULPRIT_STATE_PCT));
    say_place(words);
    SAY(".");
}

static void advise_on_end(struct words *words)
{
    const struct party *culprit = &words->finding->culprit;
    const char *state = KNOWN(CULPRIT_STATE) ? TEXT(CULPRIT_STATE) : "";
    if (strcmp(state, "stopped") == 0 && culprit->pid > 0)
        ADVISE("Let it go on with kill -CONT %d, or thaw its cgroup.", culprit->pid);
    else if (strcmp(state, "running") == 0)
        advise_look(words, culprit, "-g", "what it runs");
    else
        advise_look(words, culprit->name ? culprit : &words->finding->victim,
                    "-g --sample-event off-cpu", "where it waits");
}

static void word_turns(struct words *words)
{
    party_describe(&words->finding->victim, &words->text);
    SAY(" has %.0f threads that wait %.0f%% of their time for each other, on a lock that lets only "
        "one of them run.",
        NUMBER(THREADS), words->finding->lost_pct);
    if (KNOWN(SYSCALL)) {
        SAY(" The one that has it mostly sleeps, in %s.", TEXT(SYSCALL));
        ADVISE("Release the lock before that call.");
        advise_look(words, &words->finding->victim, "-g --sample-event off-cpu", "who makes it");
        return;
    }
    SAY(" Together they use %.0f%% of one CPU.", NUMBER(CPU_PCT));
    ADVISE("More threads or CPUs will not help; several processes would.");
    advise_look(words, &words->finding->victim, "-g", "what runs under the lock");
}

static void word_lock_retries(struct words *words)
{
    say_wait(words);
    SAY(" for a file lock that another process holds: it asks for it with %s %.0f times a second, "
        "and sleeps in between.",
        TEXT(SYSCALL), NUMBER(PER_S));
    ADVISE("lslocks lists who holds each lock.");
}

static void word_blocked(struct words *words)
{
    const struct finding *finding = words->finding;
    if (KNOWN(THREADS)) {
        word_turns(words);
        return;
    }
    if (KNOWN(ERRNO)) {
        word_lock_retries(words);
        return;
    }
    advise_on_end(words);
    if (!finding->hop_count) {
        party_describe(&finding->victim, &words->text);
        say_end(words, "");
        return;
    }
    say_wait(words);
    size_t task_hops = 0;
    for (const struct hop *hop = finding->chain;
         hop < finding->chain + finding->hop_count && (hop->task.name || !task_hops); hop++) {
        SAY(task_hops++ ? ", which waits " : " ");
        if (hop->task.name) {
            SAY(strcmp(hop->via, "child") == 0 ? "for its child " : "for ");
            party_describe(&hop->task, &words->text);
        }
        if (hop->task.name && strcmp(hop->via, "child") == 0)
            continue;
        SAY(hop->task.name ? " " : "");
        hop_describe_means(hop, &words->text);
    }
    if (!finding->culprit.name)
        say_place(words);
    SAY(".");
    if (!finding->culprit.name && strcmp(finding->chain[0].via, "network") != 0)
        SAY(" Who holds it up is not known.");
    say_end(words, task_hops > 1            ? " The last"
                   : blames_victim(finding) ? " That thread"
                                            : " That process");
    if (finding->culprit.name && strcmp(finding->chain[finding->hop_count - 1].via, "unknown") == 0)
        SAY(" Who holds that up is not known.");
}

static void word_deadlock(struct words *words)
{
    const struct finding *finding = words->finding;
    party_describe(&finding->victim, &words->text);
    SAY(" is in a deadlock");
    if (KNOWN(ASLEEP_FOR_NS))
        SAY(", and has been for %s", TIME(ASLEEP_FOR_NS));
    for (const struct hop *hop = finding->chain; hop < finding->chain + finding->hop_count; hop++) {
        SAY(hop == finding->chain ? ". It waits for " : ", which waits for ");
        party_describe(&hop->task, &words->text);
        SAY(" ");
        hop_describe_means(hop, &words->text);
    }
    SAY(".");
    ADVISE("It will not end by itself: restart one of them.");
    advise_look(words, &finding->victim, "-g --sample-event off-cpu", "where the locks are taken");
}

static void say_dead(struct words *words)
{
    party_describe(&words->finding->victim, &words->text);
    if (KNOWN(PARENT))
        SAY(", started by %s,", TEXT(PARENT));
}

static void word_oom_kill(struct words *words)
{
    if (!words->finding->victim.name) {
        SAY("The kernel killed %.0f process%s for lack of memory", NUMBER(COUNT),
            NUMBER(COUNT) == 1 ? "" : "es");
        say_span(words);
        SAY(". Which is not known.");
        ADVISE("dmesg names them, and so does ratetop --why as root.");
        return;
    }
    say_dead(words);
    SAY(" was killed for lack of memory");
    if (NUMBER(COUNT) > 1) {
        SAY(" %.0f times", NUMBER(COUNT));
        say_span(words);
    }
    SAY(".");
    if (KNOWN(LIMIT_BYTES))
        SAY(" Its cgroup %s has a limit of %s.", TEXT(CGROUP), BYTES(LIMIT_BYTES));
    ADVISE("Give it more memory, or find why it takes so much. dmesg has the kernel's report.");
}

static void word_crash_loop(struct words *words)
{
    say_dead(words);
    ADVISE(KNOWN(SIGNAL) ? "Read its log, and its core dump with coredumpctl." : "Read its log.");
    if (KNOWN(SIGNAL) && NUMBER(COUNT) == 1) {
        SAY(" died of %s.", TEXT(SIGNAL));
        return;
    }
    if (KNOWN(SIGNAL))
        SAY(" keeps dying of %s", TEXT(SIGNAL));
    else
        SAY(" keeps failing with status %.0f and being restarted", NUMBER(STATUS));
    SAY(": %.0f time%s", NUMBER(COUNT), plural(NUMBER(COUNT)));
    say_span(words);
    SAY(".");
}

static void word_limit_reached(struct words *words)
{
    static const struct {
        const char *resource, *advice;
    } advice[] = {
        {"descriptors", "Raise the limit (ulimit -n, or LimitNOFILE=), or look for a leak."},
        {"processes", "Raise the limit (pids.max, TasksMax= or ulimit -u), or start fewer."},
        {"watches", "Raise fs.inotify.max_user_watches or fs.epoll.max_user_watches."},
        {"disk space", "Free some space: df and df -i show which file system is full."},
        {"ports", "Reuse connections, or widen net.ipv4.ip_local_port_range."},
    };
    party_describe(&words->finding->victim, &words->text);
    SAY(" has run out of %s", TEXT(RESOURCE));
    if (KNOWN(LIMIT))
        SAY(", at %s limit of %.0f", KNOWN(CGROUP) ? "a" : "its", NUMBER(LIMIT));
    if (KNOWN(CGROUP))
        SAY(" in cgroup %s", TEXT(CGROUP));
    SAY(".");
    if (KNOWN(ERRNO) && KNOWN(SYSCALL)) {
        SAY(" %s failed with %s %.0f time%s", TEXT(SYSCALL), TEXT(ERRNO), NUMBER(COUNT),
            plural(NUMBER(COUNT)));
        say_span(words);
        SAY(".");
    }
    for (size_t i = 0; i < ARRAY_COUNT(advice); i++)
        if (strcmp(TEXT(RESOURCE), advice[i].resource) == 0)
            ADVISE("%s", advice[i].advice);
}

static void word_listen_overflow(struct words *words)
{
    const struct party *listener = &words->finding->culprit;
    if (listener->name)
        party_describe(listener, &words->text);
    SAY("%s does not accept connections fast enough. Its queue",
        listener->name ? "" : "A listener");
    if (KNOWN(PORT))
        SAY(" on port %.0f", NUMBER(PORT));
    SAY(" is full, and dropped %.0f", NUMBER(COUNT));
    say_span(words);
    SAY(".");
    if (listener->name)
        advise_look(words, listener, "--why", "what holds it up");
    else
        ADVISE("ratetop --why, as root, names it, and so does ss -ltnp.");
}

static void word_packet_loss(struct words *words)
{
    party_describe(&words->finding->victim, &words->text);
    SAY(" loses packets: it had to send %.0f%% of its TCP segments again, %.0f", NUMBER(SHARE_PCT),
        NUMBER(COUNT));
    say_span(words);
    SAY(".");
    ADVISE("Check the path, the firewall and the interfaces' drops.");
    advise_look(words, &words->finding->victim, "--io", "its peers");
}

static void word_busy_poll(struct words *words)
{
    party_describe(&words->finding->victim, &words->text);
    SAY(" spins, using %.0f%% of a CPU: %s times a second, %s ", NUMBER(CPU_PCT),
        units_compact(NUMBER(PER_S)).text, KNOWN(SYSCALL) ? TEXT(SYSCALL) : "a call");
    if (KNOWN(ERRNO))
        SAY("fails with %s.", TEXT(ERRNO));
    else
        SAY("returns with nothing done.");
    ADVISE("It should block until there is work.");
    advise_look(words, &words->finding->victim, "-g", "the loop");
}

static void say_target(struct words *words, const char *of_one, const char *of_several)
{
    party_describe(&words->finding->victim, &words->text);
    if (NUMBER(COUNT) > 1)
        SAY(" and the rest of the target %s", of_several);
    else
        SAY(" %s", of_one);
}

static void word_own_code(struct words *words)
{
    say_target(words, "is simply running", "are simply running");
    SAY(", at %.0f%% of a CPU.", NUMBER(CPU_PCT));
    if (KNOWN(FUNCTIONS))
        SAY(" The time goes to %s.", TEXT(FUNCTIONS));
    ADVISE("To be faster it must do less.");
    advise_look(words, &words->finding->victim, "-g", "who calls what");
}

static void word_idle(struct words *words)
{
    if (words->finding->estimated) {
        say_target(words, "mostly sleeps", "mostly sleep");
        SAY(", at %.0f%% of a CPU. Whether for lack of work is not known.", NUMBER(CPU_PCT));
        ADVISE("ratetop --why with this target, as root, tells what it waits for.");
        return;
    }
    if (KNOWN(THREADS) && KNOWN(SYSCALL)) {
        party_describe(&words->finding->victim, &words->text);
        SAY(" has slept for %s in %s%s. Who should wake it is not known, so it may have no work, "
            "or hang.",
            TIME(ASLEEP_FOR_NS), TEXT(SYSCALL),
            NUMBER(THREADS) > 1 ? ", with all its threads" : "");
        advise_look(words, &words->finding->victim, "-g --sample-event off-cpu", "where it waits");
        return;
    }
    bool rests = NUMBER(CPU_PCT) < 1;
    say_target(words, "has", "have");
    SAY(rests ? " nothing to do" : " little to do, and use%s %.0f%% of a CPU",
        NUMBER(COUNT) > 1 ? "" : "s", NUMBER(CPU_PCT));
    SAY(".");
    if (KNOWN(ASLEEP_FOR_NS))
        SAY(" It has slept for %s%s%s.", TIME(ASLEEP_FOR_NS), KNOWN(SYSCALL) ? ", in " : "",
            KNOWN(SYSCALL) ? TEXT(SYSCALL) : "");
    else if (KNOWN(SYSCALL))
        SAY(" It sleeps in %s.", TEXT(SYSCALL));
    ADVISE("If it should have work, look at whoever sends it.");
}

void finding_word(struct finding *finding, struct arena *arena)
{
    static void (*const word[])(struct words *) = {
        [CAUSE_CPU_CONTENTION] = word_cpu_contention,
        [CAUSE_CPU_QUOTA] = word_cpu_quota,
        [CAUSE_MEMORY_LIMIT] = word_memory_limit,
        [CAUSE_DISK_LIMIT] = word_disk_limit,
        [CAUSE_CPU_STEAL] = word_cpu_steal,
        [CAUSE_DISK] = word_disk,
        [CAUSE_MEMORY_SHORTAGE] = word_memory_shortage,
        [CAUSE_MEMORY_GROWTH] = word_memory_growth,
        [CAUSE_BLOCKED] = word_blocked,
        [CAUSE_DEADLOCK] = word_deadlock,
        [CAUSE_OOM_KILL] = word_oom_kill,
        [CAUSE_CRASH_LOOP] = word_crash_loop,
        [CAUSE_LIMIT_REACHED] = word_limit_reached,
        [CAUSE_LISTEN_OVERFLOW] = word_listen_overflow,
        [CAUSE_PACKET_LOSS] = word_packet_loss,
        [CAUSE_BUSY_POLL] = word_busy_poll,
        [CAUSE_OWN_CODE] = word_own_code,
        [CAUSE_IDLE] = word_idle,
    };
    _Static_assert(ARRAY_COUNT(word) == CAUSE_COUNT, "each cause has its words");
    struct words *words = &(struct words){.finding = finding};
    word[finding->cause](words);
    if (KNOWN(OTHER_VICTIMS))
        SAY(" %.0f more process%s affected.", NUMBER(OTHER_VICTIMS),
            NUMBER(OTHER_VICTIMS) == 1 ? " is" : "es are");
    if (!words->advice.length)
        ADVISE("ratetop --waits shows where each task's time goes.");
    finding->text = arena_strdup(arena, strbuf_text(&words->text));
    finding->advice = arena_strdup(arena, strbuf_text(&words->advice));
    strbuf_free(&words->text);
    strbuf_free(&words->advice);
}
