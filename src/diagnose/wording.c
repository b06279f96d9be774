#include "diagnose/wording.h"

#include "base/units.h"

static void say_loss(const struct finding *finding, const char *verb, struct strbuf *out)
{
    strbuf_printf(out, " %s %s%.0f%% of %s", verb, finding->exact ? "" : "about ",
                  finding->lost_pct,
                  finding->of_one_thread ? "the time" : "its threads' busy time");
}

static void say_call(const struct finding *finding, struct strbuf *out)
{
    if (finding->call)
        strbuf_printf(out, ", mostly in %s", finding->call);
}

static void say_quota(const struct finding *finding, struct strbuf *out)
{
    double cpus = finding->quota_cpus;
    strbuf_puts(out, "quota");
    if (cpus > 0)
        strbuf_printf(out, " of %g CPU%s", cpus, cpus == 1 ? "" : "s");
}

static void describe_disk(const struct finding *finding, struct strbuf *out)
{
    say_loss(finding, "waited", out);
    strbuf_puts(out, " for the disk");
    say_call(finding, out);
}

static void describe_cpu_quota(const struct finding *finding, struct strbuf *out)
{
    say_loss(finding, "waited", out);
    strbuf_puts(out, " for its cgroup's ");
    say_quota(finding, out);
}

static void describe_cpu_contention(const struct finding *finding, struct strbuf *out)
{
    const struct culprit *culprit = &finding->culprit;
    say_loss(finding, "waited", out);
    strbuf_puts(out, " for a CPU");
    if (finding->throttled_periods_pct > 0) {
        strbuf_puts(out, "; its cgroup used up its ");
        say_quota(finding, out);
        strbuf_printf(out, " in %.0f%% of periods", finding->throttled_periods_pct);
    } else if (culprit->name && culprit->cpu < 0) {
        strbuf_printf(out, ", mostly behind %s", culprit->name);
    } else if (culprit->name) {
        strbuf_printf(out, ", mostly CPU %d, which %s %s using", culprit->cpu, culprit->name,
                      culprit->with_others ? "and others were" : "was");
    }
}

static void describe_asleep(const struct finding *finding, struct strbuf *out)
{
    static const struct {
        const char *verb, *object;
    } sleeps[FIELD_COUNT] = {
        [FIELD_WAIT_LOCK] = {"waited", " on a lock or condition"},
        [FIELD_WAIT_INPUT] = {"waited", " for input"},
        [FIELD_WAIT_TIMER] = {"slept", " by request"},
        [FIELD_WAIT_CHILD] = {"waited", " for a child"},
        [FIELD_WAIT_STOPPED] = {"was stopped", ""},
    };
    say_loss(finding, sleeps[finding->state].verb, out);
    strbuf_puts(out, sleeps[finding->state].object);
    say_call(finding, out);
}

static void describe_memory_growth(const struct finding *finding, struct strbuf *out)
{
    strbuf_printf(out, ": resident memory is growing steadily, by %s a second",
                  units_bytes((uint64_t)finding->growth_bytes_per_s).text);
}

void finding_describe(const struct finding *finding, struct strbuf *out)
{
    static void (*const describe[])(const struct finding *, struct strbuf *) = {
        [CAUSE_DISK] = describe_disk,
        [CAUSE_CPU_QUOTA] = describe_cpu_quota,
        [CAUSE_CPU_CONTENTION] = describe_cpu_contention,
        [CAUSE_ASLEEP] = describe_asleep,
        [CAUSE_MEMORY_GROWTH] = describe_memory_growth,
    };
    _Static_assert(ARRAY_COUNT(describe) == CAUSE_COUNT, "each cause has its words");
    describe[finding->cause](finding, out);
}
