"""A diff against checksumming both trees in their guests, and a read against a fork."""

import random
from concurrent.futures import ThreadPoolExecutor

from ..report import fastest
from ..setting import await_spares
from .archive import FILES_IN_DIRECTORY, add_small_files, make_text
from .fork import delete

FILES = 100_000
CHANGED = 10
CHECKSUMS = ["cksum", "md5sum"]
CHECKSUM_TIMEOUT_MS = 3_600_000


def change_slyly(box, count):
    """Keeps each file's size and modification time. Gives their paths."""
    paths = {
        f"/workspace/{number // FILES_IN_DIRECTORY}/{number}.js"
        for number in random.Random(3).sample(range(count), CHANGED)
    }
    box.sh(
        f"for path in {' '.join(paths)}; do touch -r $path /run/time;"
        "printf '#' | dd of=$path conv=notrunc status=none; touch -r /run/time $path; done"
    )
    return paths


def measure_diffs(bench, report, daemon, before, after, changed):
    def measure(label, **query):
        series = report.series(label)
        for _ in bench.slow_rounds:
            await_spares(daemon)
            with series.timing():
                page = daemon.api.call("GET", f"/v1/snapshots/{before['id']}/diff", params=query)
            assert {file["path"] for file in page["files"]} == changed, page
        return series

    measure("Diff against the live sandbox")
    measure("Diff with patches", to=after["id"], patch="true")
    return measure("Diff of two snapshots", to=after["id"])


def measure_checksums(bench, series, program, daemon, snapshots, changed):
    def checksum(box):
        box.sh(
            f"find /workspace -type f -exec {program} {{}} + >/run/sums",
            timeout_ms=CHECKSUM_TIMEOUT_MS,
        )

    def lines(box):
        return set(box.api.send("GET", f"{box.path}/files?path=/run/sums").text.splitlines())

    for _ in bench.slow_rounds:
        boxes = [daemon.api.create(snapshot_id=snapshot["id"]) for snapshot in snapshots]
        await_spares(daemon)
        with ThreadPoolExecutor() as pool, series.timing():
            list(pool.map(checksum, boxes))
        assert {line.split()[-1] for line in lines(boxes[0]) ^ lines(boxes[1])} == changed
        delete(daemon, boxes)


def measure_reads(bench, report, daemon, box, path):
    first = report.series("Reading one file of a snapshot")
    later = report.series("Reading it again, in the kept fork")
    forked = report.series("A fork of the sandbox")
    expected = box.api.send("GET", f"{box.path}/files", params={"path": path}).content

    for _ in bench.rounds:
        snapshot = box.snapshot()
        for series in [first, later]:
            await_spares(daemon)
            with series.timing():
                response = box.api.send("GET", f"/v1/snapshots/{snapshot['id']}/files?path={path}")
            assert response.content == expected
        box.api.delete_snapshot(snapshot)
        delete(daemon, [])

        with forked.timing():
            child = box.fork()
        delete(daemon, [child])
    report.within(f"{first.label}, against a fork", first, forked, 2)


def run(bench, report):
    count = bench.shrunk(FILES)
    checksums = {name: report.series(f"`{name}` of both trees") for name in CHECKSUMS}

    with bench.cairn() as daemon:
        daemon.api.http.timeout = None
        box = bench.sandbox(daemon)
        add_small_files(box, make_text(random.Random(1)), count)
        box.sh("sync")
        before = box.snapshot()
        changed = change_slyly(box, count)
        after = box.snapshot()

        diffed = measure_diffs(bench, report, daemon, before, after, changed)
        for program, series in checksums.items() if bench.options.stock else []:
            measure_checksums(bench, series, program, daemon, [before, after], changed)
        baseline = fastest(list(checksums.values()))
        report.times_less(f"Diff of {count:,} files, {CHANGED} changed", diffed, baseline, 10)
        measure_reads(bench, report, daemon, box, min(changed))

    report.note(
        "The files have 100 to 4,000 bytes, and the changed ones keep their size and modification "
        "time. Each diff covers the whole disk and includes making its two forks."
    )
    report.note(
        "The baseline runs `find -exec` over the workspace alone, in both guests at once, with the "
        "files in their page caches. It leaves out starting those guests and comparing the sums."
    )
    report.note("Each first read is of a new snapshot, for which no fork is kept.")
