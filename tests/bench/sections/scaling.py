"""Whether cost follows the change alone: not the RAM in use, nor the length of the history."""

from ..system import peak_mib
from ..workload import change, expect

DEPTH = 20
RAM_FACTOR = 4


def measure(bench, report, box, case):
    """Each snapshot is deleted again, so that all have the same place in the history."""
    times = {action: report.series(f"{action} {case}") for action in ["Snapshot", "Restore"]}
    for _ in bench.rounds:
        mark = change(box)
        with times["Snapshot"].timing():
            snapshot = box.snapshot()
        change(box)
        with times["Restore"].timing():
            box.restore(snapshot)
        expect(box, mark)
        box.api.delete_snapshot(snapshot)
    return times


def run(bench, report):
    large = bench.workload.with_more_in_use(RAM_FACTOR)
    with bench.cairn(spares=0) as daemon:
        box = bench.workload.fill(bench.sandbox(daemon))
        box.snapshot()
        baseline = measure(bench, report, box, "at the 2nd snapshot")

        while len(box.snapshots()) < DEPTH - 1:
            change(box)
            box.snapshot()
        cases = [measure(bench, report, box, f"at the {DEPTH}th snapshot")]

    with bench.cairn(spares=0) as daemon:
        box = large.fill(bench.sandbox(daemon, large))
        memory = report.series(f"cairnd's memory while it captures {large.in_use_mib:,} MiB", "MiB")
        with report.series(f"That first snapshot of {large.in_use_mib:,} MiB").timing():
            memory.add(peak_mib(daemon.process.pid, box.snapshot))
        cases.append(measure(bench, report, box, f"with {RAM_FACTOR}x the RAM in use"))

    for case in cases:
        for action, series in case.items():
            report.within(series.label, series, baseline[action], 1.3)
    report.under(memory.label, memory, 150)
    report.note("The baseline is Cairn itself, at the usual guest's 2nd snapshot.")
    report.note(f"The large guest has {large}.")
    report.note("cairnd's memory is its peak resident size, mapped files included.")
