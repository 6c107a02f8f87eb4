"""The power fails, and the disk forgets all that was not flushed."""

import collections
import contextlib
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait

import httpx
from e2e.machines import assert_filesystem_is_clean, change, contents, fill

KEPT_SNAPSHOTS = 3

# Commits the filesystem's journal, and with it no data but this file's.
COMMIT_JOURNAL = "dd if=/dev/zero of=/var/tmp/commit count=1 conv=fsync status=none"

STOP_COLLECTOR = """
    daemon=$(systemctl show --value --property=MainPID cairn)
    chrt --fifo 1 sh -c "inotifywait -e modify,delete /var/lib/cairn/store/packs 2>&1
        kill -STOP $daemon"
"""


def test_a_cut_loses_what_was_not_flushed(host):
    """The direct write gets past the host's own cache, so only its disk can lose it."""
    write = "yes {} | dd of=/var/tmp/probe bs=4096 count=1 iflag=fullblock status=none {}"
    host.sh(write.format("flushed", "conv=fsync"))
    host.sh(write.format("written", "conv=notrunc oflag=direct"))
    host.cut_power()
    host.boot()
    assert host.sh("head -n 1 /var/tmp/probe") == "flushed"


class Trial:
    """One sandbox, and what each snapshot that it may list must hold."""

    def __init__(self, host, seed):
        self.host = host
        self.random = random.Random(seed)
        self.box = host.api.create()
        self.current = fill(self.box)
        self.holds = {}
        self.acknowledged = []
        self.seconds = {}
        self.tally = collections.Counter()

    @contextlib.contextmanager
    def timed(self, operation):
        start = time.monotonic()
        yield
        self.seconds[operation] = time.monotonic() - start

    def change(self):
        self.current = change(self.box, self.random.randrange(1 << 30), self.random.choice([1, 4]))

    def snapshot(self):
        name = f"number-{len(self.holds)}"
        self.holds[name] = self.current
        with self.timed("snapshot"):
            self.acknowledged.append(self.box.snapshot(name=name))

    def restore(self, snapshot):
        with self.timed("restore"):
            self.box.restore(snapshot)

    def delete(self, snapshot):
        self.acknowledged.remove(snapshot)
        self.host.api.delete_snapshot(snapshot)
        self.holds[snapshot["name"]] = None

    def cut_during(self, operation, *arguments):
        """At a random moment of the call, or else as soon as it is answered."""
        delay = self.seconds[operation] * self.random.uniform(0.1, 1.2)
        with ThreadPoolExecutor() as pool:
            call = pool.submit(getattr(self, operation), *arguments)
            wait([call], delay)
            self.host.cut_power()
        try:
            call.result()
            return f"right after a {operation}"
        except httpx.TransportError:
            return f"during a {operation}"

    def cut_snapshot(self):
        return self.cut_during("snapshot")

    def cut_restore(self):
        return self.cut_during("restore", self.random.choice(self.acknowledged))

    def cut_collection(self):
        """The daemon stands still from the collector's first change to a pack."""
        with self.host.spawn(STOP_COLLECTOR, stdout=subprocess.PIPE) as watcher:
            assert any("established" in line for line in watcher.stdout)
            with ThreadPoolExecutor() as pool:
                pool.submit(self.delete, self.random.choice(self.acknowledged[:-1]))
                assert watcher.wait(600) == 0
                if self.random.random() < 0.75:
                    self.host.sh(COMMIT_JOURNAL)
                self.host.cut_power()
        return "during a collection"

    def check(self):
        """A snapshot that was cut short may be listed or not, but if listed it is whole."""
        listed = {snapshot["name"]: snapshot for snapshot in reversed(self.box.snapshots())}
        assert {snapshot["name"] for snapshot in self.acknowledged} <= listed.keys()
        self.acknowledged = list(listed.values())
        for name, snapshot in listed.items():
            assert self.holds[name], f"{name} was deleted, and is back"
            self.restore(snapshot)
            if self.box.record()["status"] != "running":
                self.box.start()
            assert contents(self.box) == self.holds[name]
            self.tally["snapshots restored exactly"] += 1

    def round(self, cut):
        while len(self.acknowledged) >= KEPT_SNAPSHOTS:
            self.delete(self.random.choice(self.acknowledged))
        self.change()
        self.snapshot()
        self.change()
        self.host.assert_nothing_denied()
        moment = cut()
        self.host.boot()
        self.host.await_service()
        self.check()
        self.tally[f"cuts {moment}"] += 1


def test_every_acknowledged_snapshot_restores(host, pytestconfig):
    trial = Trial(host, pytestconfig.option.seed)
    trial.snapshot()
    trial.check()
    cuts = [trial.cut_snapshot, trial.cut_restore, trial.cut_snapshot, trial.cut_collection]
    for number in range(pytestconfig.option.cuts):
        trial.round(cuts[number % len(cuts)])
        print(dict(trial.tally))
    assert_filesystem_is_clean(trial.box)
    trial.box.delete()
