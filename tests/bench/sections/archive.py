"""Exports and imports over HTTP, against tar and gzip in the same guest."""

import io
import itertools
import random
import string
import tarfile

from ..setting import await_spares
from ..system import MIB, peak_mib

SMALL_FILES = 50_000
FILES_IN_DIRECTORY = 100
LARGE_FILE_MIB = 1024
TEXT_MIB = 8
TAR_TIMEOUT_MS = 3_600_000


def make_text(generator):
    """Like source code: indented lines of words, a few of them common, and some lines recurring."""
    words = [
        "".join(generator.choices(string.ascii_lowercase, k=generator.randint(2, 10)))
        for _ in range(2000)
    ]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    lines, size = [], 0
    while size < TEXT_MIB * MIB:
        if lines and generator.random() < 0.3:
            line = generator.choice(lines[-40:])
        else:
            chosen = generator.choices(words, cum_weights=weights, k=generator.randint(1, 8))
            line = "    " * generator.randrange(4) + " ".join(chosen) + ";\n"
        lines.append(line)
        size += len(line)
    return "".join(lines).encode()[: TEXT_MIB * MIB]


def pack_small_files(text, count):
    generator = random.Random(2)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for number in range(count):
            item = tarfile.TarInfo(f"workspace/{number // FILES_IN_DIRECTORY}/{number}.js")
            item.size = generator.randint(100, 4000)
            start = generator.randrange(len(text) - item.size)
            tar.addfile(item, io.BytesIO(text[start:start + item.size]))
    return archive.getvalue()


def add_small_files(box, text, count):
    box.api.call("PUT", f"{box.path}/archive", content=pack_small_files(text, count))


def add_large_file(box, text, size_mib):
    """The text is far longer than gzip's window, so repeating it makes it no easier."""
    copies = itertools.repeat(text, size_mib // TEXT_MIB)
    box.api.call("PUT", f"{box.path}/files", params={"path": "large"}, content=copies)


def download(box, path):
    with box.api.http.stream("GET", f"{box.path}/archive") as response, path.open("wb") as file:
        response.raise_for_status()
        file.writelines(response.iter_raw())


def upload(box, path):
    with path.open("rb") as file:
        box.api.call("PUT", f"{box.path}/archive", content=iter(lambda: file.read(MIB), b""))


def inventory(box):
    return box.sh("find . -type f -printf '%p %s\\n' | sort | cksum")


def measure(bench, report, case, fill):
    exported, packed, imported, unpacked = (
        report.series(f"{action} of {case}")
        for action in ["Export", "`tar czf`", "Import", "`tar xzf`"]
    )
    size = report.series(f"Cairn's archive of {case}", "MiB")
    tar_size = report.series(f"tar's archive of {case}", "MiB")
    memory = report.series(f"cairnd's memory for {case}", "MiB")
    path = bench.scratch.disk / "export.tar.gz"

    with bench.cairn() as daemon:
        daemon.api.http.timeout = None
        box = bench.sandbox(daemon)
        fill(box)
        expected = inventory(box)

        def timed(series, action, empties=False):
            box.sh("find . -mindepth 1 -delete;" * empties + "sync")
            await_spares(daemon)
            with series.timing():
                peak = peak_mib(daemon.process.pid, action)
            assert inventory(box) == expected, f"{series.label} left other files"
            return peak

        def tar(arguments):
            return lambda: box.sh(f"tar {arguments}", timeout_ms=TAR_TIMEOUT_MS)

        peaks = [
            timed(exported, lambda: download(box, path)),
            timed(imported, lambda: upload(box, path), empties=True),
        ]
        memory.add(max(peaks))
        size.add(path.stat().st_size / MIB)
        path.unlink()
        if bench.options.stock:
            timed(packed, tar("czf /srv/stock.tar.gz ."))
            timed(unpacked, tar("xzf /srv/stock.tar.gz"), empties=True)
            tar_size.add(int(box.sh("stat -c %s /srv/stock.tar.gz")) / MIB)

    report.times_less(exported.label, exported, packed, 2)
    report.times_less(imported.label, imported, unpacked, 2)
    report.within(size.label, size, tar_size, 1.15)
    report.under(memory.label, memory, 64)


def run(bench, report):
    text = make_text(random.Random(1))
    count, size_mib = bench.shrunk(SMALL_FILES), bench.shrunk(LARGE_FILE_MIB)
    measure(bench, report, f"{count:,} small files", lambda box: add_small_files(box, text, count))
    measure(
        bench, report, f"one file of {size_mib:,} MiB",
        lambda box: add_large_file(box, text, size_mib),
    )
    report.note("The files are text generated to be like code; small ones have 100 to 4,000 bytes.")
    report.note(
        "Each figure is one run, begun after a sync. The baseline is GNU tar with gzip in the same "
        "guest, with its archive on the guest's disk; Cairn's goes over HTTP to a file on the host."
    )
    report.note("cairnd's memory is its peak resident size in the export or the import.")
