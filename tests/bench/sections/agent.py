"""Commands and file copies, against qemu-guest-agent."""

import contextlib
import filecmp
import os
import tempfile
from pathlib import Path

from ..command import finish_command, start_command
from ..report import fastest
from ..stock import qemu_ga
from ..system import MIB, child_peak_mib, peak_mib

GUEST_FILE = "/workspace/copy"
EMPTY_COMMAND = "/bin/true"

# Asking for the status takes the guest's time from the command, so no one interval is fair.
POLL_MS = [0, 2, 10, 20, 40]


class Cp:
    """`cairn cp`, with the methods of QemuGa."""

    def __init__(self, daemon, box):
        self.daemon = daemon
        self.box = box
        self.peak_mib = 0

    def copy_in(self, source, path):
        self._copy(source, f"{self.box.id}:{path}")

    def copy_out(self, path, target):
        self._copy(f"{self.box.id}:{path}", target)

    def _copy(self, source, target):
        process = start_command(self.daemon, "cp", source, target)
        self.peak_mib = max(self.peak_mib, child_peak_mib(process))
        finish_command(process)


class Copies:
    def __init__(self, report, name, mib):
        self.mib = mib
        self.inward = report.series(f"{name}: {mib:,} MiB in")
        self.outward = report.series(f"{name}: {mib:,} MiB out")

    def measure(self, guest, carrier, rounds):
        with tempfile.TemporaryDirectory() as directory:
            sent, received = Path(directory, "sent"), Path(directory, "received")
            with sent.open("wb") as file:
                file.writelines(os.urandom(MIB) for _ in range(self.mib))
            for _ in rounds:
                guest.sh(f"rm -f {GUEST_FILE}; sync")
                os.sync()
                with self.inward.timing():
                    carrier.copy_in(sent, GUEST_FILE)
                guest.sh("sync")
                with self.outward.timing():
                    carrier.copy_out(GUEST_FILE, received)
                assert filecmp.cmp(sent, received, shallow=False), "the copy came back changed"
                received.unlink()


class CairnCopies(Copies):
    def __init__(self, report, mib):
        super().__init__(report, "Cairn", mib)
        self.memory = report.series(f"Cairn: memory to copy {mib:,} MiB", "MiB")

    def measure_with_memory(self, daemon, box, rounds):
        cp = Cp(daemon, box)
        daemon_peak = peak_mib(daemon.process.pid, lambda: self.measure(box, cp, rounds))
        self.memory.add(daemon_peak + cp.peak_mib)


def time_commands(bench, series, command):
    """An emulator is slow at code that it has not met, so the first runs do not count."""
    for _ in range(5):
        command()
    for _ in bench.quick_rounds:
        with series.timing():
            command()


def run(bench, report):
    sample_mib, whole_mib = bench.shrunk(16), bench.shrunk(1024)
    command = report.series("Cairn: an empty exec")
    sample, whole = CairnCopies(report, sample_mib), CairnCopies(report, whole_mib)
    with bench.cairn() as daemon:
        box = bench.sandbox(daemon)

        def run_nothing():
            assert box.exec(argv=[EMPTY_COMMAND])["exit_code"] == 0

        time_commands(bench, command, run_nothing)
        sample.measure_with_memory(daemon, box, bench.slow_rounds)
        whole.measure_with_memory(daemon, box, range(1))

    polls = {ms: report.series(f"qemu-ga: an empty exec, polled every {ms} ms") for ms in POLL_MS}
    stock_sample = Copies(report, "qemu-ga", sample_mib)
    if bench.options.stock:
        with bench.stock() as stock:
            guest = stock.boot(ports=[qemu_ga.PORT])
            with contextlib.closing(qemu_ga.QemuGa(guest)) as agent:
                for ms, series in polls.items():
                    time_commands(bench, series, lambda: agent.exec(EMPTY_COMMAND, ms))
                stock_sample.measure(guest, agent, bench.slow_rounds)

    report.times_less("An empty exec", command, fastest(list(polls.values())), 2)
    report.times_less(f"Copying {sample_mib} MiB in", sample.inward, stock_sample.inward, 5)
    report.times_less(f"Copying {sample_mib} MiB out", sample.outward, stock_sample.outward, 5)
    report.within(
        f"Memory for {whole_mib:,} MiB, against {sample_mib} MiB", whole.memory, sample.memory, 1.1
    )
    report.note(
        f"Both run `{EMPTY_COMMAND}` and collect its output. qemu-ga is reached on its socket, "
        "without libvirt, and its best polling interval counts."
    )
    report.note(
        f"{whole_mib:,} MiB would keep qemu-ga for too long, so the two are compared on "
        f"{sample_mib} MiB of random bytes, between a file on the host and one on the guest's "
        f"disk. qemu-ga moves up to {qemu_ga.CHUNK_BYTES // MIB} MiB in a call."
    )
    report.note("Cairn copies with `cairn cp`. Its memory is that command's peak plus cairnd's.")
