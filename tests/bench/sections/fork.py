"""Forks. Stock's cheapest second copy is a qcow2 overlay and a restore of one saved image."""

import time
from concurrent.futures import ThreadPoolExecutor

from harness import wait_for

from ..setting import SPARES, await_spares
from ..stock.guest import Guest
from ..system import MIB, pss_mib
from ..workload import change, expect

IDLE_SECONDS = 5


def cairn_pss_mib(daemon):
    return pss_mib([daemon.process.pid, *daemon.vm_processes()])


def delete(daemon, children):
    """VMs end in the background, which must be over before the next sample."""
    for child in children:
        child.delete()
    processes = 2 * (len(daemon.api.sandboxes()) + daemon.settings["spares"])
    await_spares(daemon)
    wait_for(lambda: len(daemon.vm_processes()) == processes, "deleted VMs to end")


class Burst:
    """Many children at once, and what each costs while idle."""

    def __init__(self, report, name, action):
        self.time = report.series(f"{name}: {action}")
        self.memory = report.series(f"{name}: memory for each idle child", "MiB")
        self.disk = report.series(f"{name}: disk for each idle child", "MiB")

    def weigh(self, count, memory_mib, disk_bytes):
        self.memory.add(memory_mib / count)
        self.disk.add(disk_bytes / MIB / count)


def cairn_bursts(bench, burst, daemon, parent, count):
    mark = change(parent)
    parent.snapshot()
    time.sleep(IDLE_SECONDS)
    memory_before, disk_before = cairn_pss_mib(daemon), daemon.stored_bytes()
    for turn in bench.slow_rounds:
        with burst.time.timing():
            children = parent.forks(count)
        # Later, collection of the earlier children would hide what these add.
        if turn == 0:
            time.sleep(IDLE_SECONDS)
            memory, disk = cairn_pss_mib(daemon), daemon.stored_bytes()
            burst.weigh(count, memory - memory_before, disk - disk_before)
        expect(children[-1], mark)
        delete(daemon, children)


def cairn_children(bench, report, daemon, parent, case):
    from_snapshot = report.series(f"Cairn: a child from a snapshot{case}")
    from_parent = report.series(f"Cairn: a fork of the running parent{case}")

    def sample(series, make, mark):
        await_spares(daemon)
        with series.timing():
            child = make()
        expect(child, mark)
        delete(daemon, [child])

    mark = change(parent)
    with report.series(f"Cairn: the snapshot for those{case}").timing():
        snapshot = parent.snapshot()
    for _ in bench.rounds:
        sample(from_snapshot, lambda: daemon.api.create(snapshot_id=snapshot["id"]), mark)
    for _ in bench.slow_rounds:
        sample(from_parent, parent.fork, change(parent))
    return from_snapshot, from_parent


def stock_children(one, burst, parent, mark):
    children = []
    for _ in range(4):
        with one.timing():
            children.append(parent.fork())
    time.sleep(IDLE_SECONDS)
    disk = sum(child.disk.stat().st_blocks * 512 for child in children)
    burst.weigh(len(children), pss_mib(child.pid for child in children), disk)
    for child in children:
        expect(child, mark)
        child.close()


def stock_bursts(bench, burst, parent, count):
    with ThreadPoolExecutor(count) as threads:
        for _ in bench.slow_rounds:
            children = [parent.new_child() for _ in range(count)]
            with burst.time.timing():
                list(threads.map(Guest.start_paused, children))
            list(threads.map(Guest.close, children))


def run(bench, report):
    count, written_mib = bench.shrunk(32), bench.shrunk(5120)
    burst = Burst(report, "Cairn", f"{count} children, with no spares")
    with bench.cairn(spares=0) as daemon:
        parent = bench.workload.fill(bench.sandbox(daemon))
        cairn_bursts(bench, burst, daemon, parent, count)

        daemon.restart(spares=SPARES)
        delete(daemon, [parent.fork()])
        light = cairn_children(bench, report, daemon, parent, "")
        parent.sh(f"load fill /workspace/bulk {written_mib} 0", timeout_ms=3_600_000)
        heavy = cairn_children(bench, report, daemon, parent, f", {written_mib:,} MiB written")

    stock_one = report.series("Stock: an overlay and a restore")
    stock_burst = Burst(report, "Stock", f"{count} paused domains in parallel")
    if bench.options.stock:
        with bench.stock() as stock:
            parent = bench.workload.fill(stock.boot())
            mark = change(parent)
            parent.save()
            stock_children(stock_one, stock_burst, parent, mark)
            stock_bursts(bench, stock_burst, parent, count)

    report.times_less("One child from a snapshot, a spare ready", light[0], stock_one, 12)
    report.within(f"{count} children, against paused domains", burst.time, stock_burst.time, 1.2)
    report.under("Memory for each idle child", burst.memory, 64)
    report.times_less("The same, against stock's", burst.memory, stock_burst.memory, 15)
    report.under("Disk for each idle child", burst.disk, 2)
    for label, after, before in zip(["A child from a snapshot", "A fork"], heavy, light):
        report.within(f"{label}, {written_mib:,} MiB written against none", after, before, 1.3)

    report.note("Children are timed until their guests answer; the paused domains load nothing.")
    report.note(
        f"Memory is what {count} children add to the PSS of cairnd, QEMU and nbdkit together, and "
        f"for stock the PSS of 4 children's QEMUs, after {IDLE_SECONDS} idle seconds."
    )
    report.note("A fork of the running parent also captures one round of changes.")
