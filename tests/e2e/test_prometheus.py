"""The metrics file, held to Prometheus's own tools."""

import http.client
import re
import shutil
import subprocess

import pytest

from harness import NOBODY, PROJECT, count, wait_until

UMASK_077 = ["sh", "-c", 'umask 077; exec "$@"', "sh"]


def installed(*names):
    return next(filter(shutil.which, names), None) or pytest.skip(f"{names[0]} is not installed")


def samples(text):
    lines = [line.rsplit(" ", 1) for line in text.splitlines() if line.startswith("ratetop_")]
    assert len(dict(lines)) == len(lines), "a series is repeated"
    return {series: float(value) for series, value in lines}


def export(lab, *arguments):
    """Runs to the end beside tasks with awkward names. Returns the report and the file's text."""
    names = (b'q"\\\n\xff', b'q"\\\n\xfe', b"plain")
    pids = ",".join(str(lab.workload("named", name).pid) for name in names)
    report = lab.measure("-I", 100, "-n", 3, "--prometheus", "ratetop.prom",
                         *(arguments or ("-p", pids)), prefix=UMASK_077)
    return report, (lab.directory / "ratetop.prom").read_text()


@pytest.mark.parametrize("arguments", [(), ("-a", "--group-by", "cgroup", "-e", "task-clock,cs")])
def test_promtool_accepts_the_file(lab, arguments):
    promtool = installed("promtool")
    _, text = export(lab, *arguments)
    assert any(series.startswith("ratetop_task_events_total") for series in samples(text))
    check = subprocess.run([promtool, "check", "metrics"], input=text.encode(), capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, b"")


def test_promtool_accepts_the_example_queries():
    subprocess.run([installed("promtool"), "check", "rules",
                    PROJECT / "contrib/prometheus/rules.yml"], check=True, capture_output=True)


def test_node_exporter_serves_the_counts(lab):
    program = installed("prometheus-node-exporter", "node_exporter")
    report, _ = export(lab)
    exporter = lab.spawn(program, "--web.listen-address=127.0.0.1:0", "--collector.textfile",
                         "--collector.disable-defaults",
                         f"--collector.textfile.directory={lab.directory}", user=NOBODY)
    listening = wait_until(lambda: re.search(r"address=127\.0\.0\.1:([1-9]\d*)", exporter.stderr),
                           lambda: f"node_exporter's port in {exporter.stderr}")
    connection = http.client.HTTPConnection("127.0.0.1", int(listening[1]), timeout=20)
    connection.request("GET", "/metrics")
    page = connection.getresponse().read().decode()
    connection.close()

    assert "\nnode_textfile_scrape_error 0\n" in page
    served = samples(page)
    assert served['ratetop_events_total{event="page-faults"}'] == count(report.summary["total"]) > 0
    assert (served['ratetop_task_events_total{event="page-faults",name="plain",row="task"}']
            == count(report.task(name="plain")))


def test_every_version_of_the_file_is_whole_and_no_counter_falls(lab):
    path = lab.directory / "ratetop.prom"
    ratetop = lab.start("-I", 10, "--summary", "--prometheus", path,
                        lab.program("spawner"), "-r", 200, 100000, 10)
    versions = [{}]

    def read_another():
        text = path.read_text() if path.exists() else None
        if text is not None:
            assert text.endswith("\n")
            current = samples(text)
            for series, value in versions[-1].items():
                assert "_total" not in series.split("{")[0] or current[series] >= value, series
            if current != versions[-1]:
                versions.append(current)
        return len(versions) > 20

    wait_until(read_another, "20 versions of the file")
    ratetop.stop()
    assert versions[-1]['ratetop_events_total{event="page-faults"}'] > 0
    assert [file.name for file in lab.directory.glob("ratetop.prom*")] == ["ratetop.prom"]
