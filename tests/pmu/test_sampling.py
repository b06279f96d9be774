"""Sampling on cycles, and the kernel's limit on the rate of samples."""

import pytest
from emulator import boot
from harness.report import count

SOURCES = ["task", "cpu"]
EVENTS = "-e instructions:u"


def loop_symbols(profile):
    return {entry["symbol"]: entry for entry in profile["symbols"] if entry["object"] == "loop"}


def check_split(summary):
    """The samples weigh one cycle for each nanosecond on CPU, 3:1 between the two functions."""
    profile = summary["profile"]
    symbols = loop_symbols(profile)
    hot_a, hot_b = symbols["hot_a"]["weight"], symbols["hot_b"]["weight"]
    weight = sum(entry["weight"] for entry in profile["symbols"])
    assert weight == pytest.approx(summary["total"]["cpu_ns"], rel=0.04)
    assert hot_a + hot_b > 0.9 * weight
    assert hot_a / (hot_a + hot_b) == pytest.approx(0.75, abs=0.04)
    assert profile["event"] == "cycles"
    assert profile["lost"] == 0


@pytest.fixture(scope="module")
def sampled():
    return boot("".join(f"""
        keep frequency-{source} ratetop -j --source {source} {EVENTS} -F 4000 -- loop 200000000
        keep period-{source} ratetop -j --source {source} {EVENTS} -c 250000 -- loop 200000000
    """ for source in SOURCES) + "keep defaults ratetop -j -F 4000 -- ticker loop 200000000")


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("mode", ["frequency", "period"])
def test_cycles_are_sampled(sampled, mode, source):
    summary = sampled.report(f"{mode}-{source}").summary
    profile = summary["profile"]
    assert profile["mode"] == mode
    assert profile["samples"] == pytest.approx(800, rel=0.1 if mode == "frequency" else 0.04)
    check_split(summary)


def test_cycles_are_sampled_beside_the_default_counters(sampled):
    summary = sampled.report("defaults").summary
    check_split(summary)
    assert count(summary["total"], "cycles") == pytest.approx(summary["total"]["cpu_ns"], rel=0.01)


@pytest.mark.parametrize("source", SOURCES)
def test_toggles_keep_the_weight_and_the_density(source):
    results = boot(f"""
        start --source {source} -I 50 -F 4000 {EVENTS} -- ticker loop 400000000
        for turn in 1 2 3; do
            sleep 0.08
            tell toggle-sampling
        done
        finish
    """)
    report = results.report()
    assert results.files["answers"].count("toggle-sampling: ack") == 3
    profiles = [interval["profile"] for interval in report.intervals]
    assert {profile["mode"] for profile in profiles} == {"frequency", "period"}
    assert profiles[-1]["value"] == pytest.approx(250000, rel=0.1)
    check_split(report.summary)
    assert count(report.summary["total"], "instructions:u") == pytest.approx(400e6, rel=0.001)


def test_the_maximum_rate_is_read_again_at_each_open():
    results = boot(f"""
        limit_sample_rate 20000
        start --source task -I 50 -F 200000 {EVENTS} -- loop -s 97 200000000
        sleep 0.07
        tell toggle-sampling
        limit_sample_rate 2000
        tell toggle-sampling
        finish
    """)
    report = results.report()
    assert results.files["answers"].count("toggle-sampling: ack") == 2
    first, last = report.intervals[0]["profile"], report.intervals[-2]["profile"]
    assert (first["mode"], first["asked"], first["value"]) == ("frequency", 200000, 20000)
    assert (last["mode"], last["value"]) == ("frequency", 2000) and last["asked"] > 2000
    settled = report.intervals[-4:-1]
    cpu_s = sum(interval["total"]["cpu_ns"] for interval in settled) / 1e9
    samples = sum(interval["profile"]["samples"] for interval in settled)
    assert samples == pytest.approx(2000 * cpu_s, rel=0.25)


def test_throttling_is_marked_and_leaves_the_counts_alone():
    results = boot("limit_sample_rate 1000\n" + "".join(f"""
        keep {source} ratetop -j --source {source} {EVENTS} \\
            --sample-event cpu-clock -c 20000 -- loop 100000000
    """ for source in SOURCES))
    for source in SOURCES:
        summary = results.report(source).summary
        assert summary["profile"]["throttled"] > 0
        assert count(summary["total"], "instructions:u") == pytest.approx(100e6, rel=0.001)
        assert summary["total"]["cpu_ns"] == pytest.approx(100e6, rel=0.05)
