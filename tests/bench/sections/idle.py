"""What a daemon and a sandbox cost while nothing happens."""

import time

from ..system import cpu_seconds
from ..workload import change

SETTLING_SECONDS = 10
SAMPLE_SECONDS = 5


def sample(bench, series):
    """`series` maps each to the processes that it adds up."""
    time.sleep(SETTLING_SECONDS)
    for _ in bench.slow_rounds:
        before = {one: cpu_seconds(pids) for one, pids in series.items()}
        time.sleep(SAMPLE_SECONDS)
        for one, pids in series.items():
            one.add((cpu_seconds(pids) - before[one]) * 100 / SAMPLE_SECONDS)


def run(bench, report):
    sandbox, daemon_with_one, daemon_with_many = (
        report.series(label, "%")
        for label in ["A sandbox: QEMU and nbdkit", "cairnd, with it", "cairnd, with 16 more"]
    )
    with bench.cairn(spares=0) as daemon:
        box = bench.workload.fill(bench.sandbox(daemon))
        box.snapshot()
        change(box)
        sample(bench, {sandbox: list(daemon.vm_processes()), daemon_with_one: [daemon.process.pid]})
        box.forks(16)
        sample(bench, {daemon_with_many: [daemon.process.pid]})
    for series in sandbox, daemon_with_one, daemon_with_many:
        report.under(series.label, series, 1)
    report.note("Figures are shares of one core.")
