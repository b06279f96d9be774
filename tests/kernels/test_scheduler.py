"""What newer kernels share between samplers, and where the scheduler's account is late or false."""

import pytest
from pytest import approx

from debian import KERNELS, boot
from harness import count

SOURCES = ("cpu", "task", "proc")
NAPS = 40
# These have neither the shared samples nor the delayed dequeue.
NEWER = [name for name in KERNELS if name not in ("5.10", "6.1", "6.1-rt")]
on_each_kernel = pytest.mark.parametrize("kernel", NEWER)


@on_each_kernel
def test_samplers_of_one_event_leave_each_other_their_samples(kernel):
    off_cpu = "-e context-switches --sample-event off-cpu"
    # The sampler that was opened last fills in the sample for all.
    results = boot(kernel, f"""
        profile() {{
            WORKLOAD_SAYS_READY=1 profiler >/out/$1.stdout &
            until grep -q ready /out/$1.stdout; do sleep 0.01; done
        }}
        profile earlier
        for source in cpu task; do
            keep $source ratetop -j --source $source {off_cpu} -- taskset 1 napper {NAPS}
        done
        kill $! && wait $!

        mkfifo /tmp/cue
        start --source cpu {off_cpu} -- sh -c 'read _ </tmp/cue; taskset 1 napper {NAPS}; true'
        profile later
        echo >/tmp/cue
        finish

        ratetop -j --source cpu {off_cpu} --clock monotonic_raw -- \\
            ratetop -j -o /out/inner.stdout --source cpu {off_cpu} -- napper {NAPS} \\
            >/out/outer.stdout
        echo 0 | tee /out/inner.status >/out/outer.status
    """)
    own, foreign = map(int, results.stdout("earlier").split()[1:])
    assert own > 2 * NAPS and foreign == 0
    for name in ("cpu", "task", "run", "inner", "outer"):
        report = results.report(name)
        assert NAPS <= count(report.task(name="napper"), "context-switches") < 2 * NAPS, name
        assert report.summary["profile"]["samples"] >= NAPS, name
    for name in ("cpu", "task"):
        away_ns = int(results.stderr(name).partition("away ")[2].split()[0])
        summary = results.report(name).summary
        assert 0.95 * away_ns <= summary["profile"]["weight"] <= summary["elapsed_ns"], name


@on_each_kernel
def test_no_sleep_is_shown_as_a_wait_for_a_cpu(kernel):
    results = boot(kernel, f"""
        for source in {" ".join(SOURCES)}; do
            ratetop -j --source $source -I 500ms >/out/$source.stdout &
            watchers="$watchers $!"
            until [ -s /out/$source.stdout ]; do sleep 0.05; done
            echo 0 >/out/$source.status
        done
        pauser &
        keep truth dozers 48 4
        kill $! $watchers && wait $watchers
    """)
    away_ns = dict(map(int, line.split()) for line in results.stdout("truth").splitlines())
    for source in SOURCES:
        shown_ns = dict.fromkeys(away_ns, 0)
        for interval in results.report(source).intervals:
            for row in interval["tasks"]:
                if row["pid"] in away_ns:
                    shown_ns[row["pid"]] += row["runq_ns"] or 0
        assert sum(shown_ns.values()) > 0, source
        for pid, ns in shown_ns.items():
            assert ns <= away_ns[pid] + 50e6, (source, pid)


@on_each_kernel
def test_a_spinner_on_a_cpu_without_a_tick_reads_one_cpu(kernel):
    results = boot(kernel, f"""
        taskset -p 1 "$(sh -c 'echo $PPID')"
        taskset 2 pauser &
        spinner=$!
        sleep 0.3
        for source in {" ".join(SOURCES)}; do
            keep $source ratetop -j --source $source -I 500ms -n 3 -p $spinner
        done
    """, options="nohz_full=1")
    for source in SOURCES:
        for interval in results.report(source).intervals:
            for row in (interval["total"], *interval["tasks"]):
                assert row["cpu_pct"] == approx(100, abs=5), source
                assert "cpu_ns" not in row["quality"], source
                assert not row["runq_ns"] or row["runq_pct"] < 5, source
