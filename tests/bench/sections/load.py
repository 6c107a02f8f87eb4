"""Whether a large capture holds up other callers' reads."""

import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor

from harness import Api

# A reader that never rests would take a core from the capture.
REST_S = 0.002
IDLE_S = 2


def read_until(api, paths, is_over):
    """Gives the milliseconds of each read."""
    times = []
    for path in itertools.cycle(paths):
        started = time.perf_counter()
        api.send("GET", path).raise_for_status()
        times.append((time.perf_counter() - started) * 1000)
        if is_over():
            return times
        time.sleep(REST_S)


def p99(times):
    return sorted(times)[math.ceil(len(times) * 0.99) - 1]


def run(bench, report):
    mib = bench.workload.in_use_mib
    idle, busy = [], []
    capture = report.series(f"That snapshot of {mib:,} MiB")
    with bench.cairn(spares=0, write_ahead_mb=0) as daemon, ThreadPoolExecutor() as pool:
        box = bench.workload.fill(bench.sandbox(daemon))
        reader = Api(daemon.api.url, daemon.api.key, checked=False)
        first = box.snapshot()
        paths = [box.path, "/v1/sandboxes", "/v1/snapshots", f"/v1/snapshots/{first['id']}"]
        for seed in bench.slow_rounds:
            box.sh(f"rm /dev/shm/data; load fill /dev/shm/data {mib} {seed + 1}")
            end = time.monotonic() + IDLE_S
            idle += read_until(reader, paths, lambda: time.monotonic() > end)
            with capture.timing():
                snapshot = pool.submit(box.snapshot)
                busy += read_until(reader, paths, snapshot.done)
            assert snapshot.result()["size_bytes"] >= mib << 20

    tails = {}
    for case, times in {"when idle": idle, f"during a capture of {mib:,} MiB": busy}.items():
        report.series(f"A read {case}").samples.extend(times)
        tails[case] = report.series(f"p99 of reads {case}")
        tails[case].add(p99(times))
    baseline, ours = tails.values()
    report.within(ours.label, ours, baseline, 3)
    report.note(
        "One client reads the captured sandbox's record, both lists and a snapshot's record in "
        f"turn, resting {REST_S * 1000:g} ms after each. Each p99 is over the reads of all rounds."
    )
