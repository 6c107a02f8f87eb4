"""Failures at every step, races, full disks, and snapshots that cannot be loaded."""

import contextlib
import itertools
import json
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from e2e.machines import (
    CHECK,
    DISK,
    assert_nothing_strays,
    assert_store_empties,
    change,
    contents,
    fill,
    leave_free,
    refusal,
)
from harness import ApiError, Box, wait_for

ACTIONS = ["eio", "enospc", "kill"]


class Sweep:
    """Each operation is a method that gets ready for one try, makes it, and checks the outcome."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.box = daemon.api.create()
        self.holds = self.first_holds = fill(self.box, 2)
        self.first = self.box.snapshot()
        self.snapshots = {self.first["id"]: self.holds}

    def attempt(self, operation, *arguments):
        """Gives whether the call succeeded, or None if the daemon died before it could say."""
        self.daemon.arm_fault(self.step, self.action)
        try:
            operation(*arguments)
            return True
        except ApiError as error:
            assert "fault at" in error.message
            assert error.code == ("storage_full" if self.action == "enospc" else "internal")
            return False
        except httpx.TransportError:
            assert self.daemon.process.wait(timeout=60) == -9
            self.daemon.start()
            return None
        finally:
            self.met_fault = self.daemon.disarm_fault()

    def status(self):
        return self.box.record()["status"]

    def snapshot(self):
        succeeded = self.attempt(self.box.snapshot)
        new = {record["id"] for record in self.box.snapshots()} - self.snapshots.keys()
        assert len(new) in ({0, 1} if succeeded is None else {succeeded})
        self.snapshots.update(dict.fromkeys(new, self.holds))

    def restore(self):
        succeeded = self.attempt(self.box.restore, self.first)
        if succeeded or succeeded is None and contents(self.box) != self.holds:
            self.holds = self.first_holds

    def stop(self):
        succeeded = self.attempt(self.box.stop)
        assert succeeded in (None, self.status() == "stopped")
        assert_nothing_strays(self.daemon)
        if self.status() == "stopped":
            self.box.start()

    def start(self):
        """A start that fails must leave the sandbox fit for the next try."""
        if self.status() == "running":
            self.box.stop()
        succeeded = self.attempt(self.box.start)
        assert succeeded in (None, self.status() == "running")

    def fork(self):
        succeeded = self.attempt(self.box.forks, 2)
        children = self.daemon.api.sandboxes()[1:]
        assert len(children) in ({0, 2} if succeeded is None else {2 * succeeded})
        for record in children:
            child = Box(self.daemon.api, record["id"])
            assert contents(child) == self.holds
            child.delete()

    def forget(self):
        snapshot = self.box.snapshot()
        succeeded = self.attempt(self.daemon.api.delete_snapshot, snapshot)
        assert (snapshot in self.box.snapshots()) == (not succeeded)
        if not succeeded:
            self.snapshots[snapshot["id"]] = self.holds

    def delete(self):
        child = self.box.fork()
        if not self.attempt(child.delete):
            assert contents(child) == self.holds
            child.delete()

    def snapshot_with_pack(self):
        before = self.daemon.packs()
        snapshot = self.box.snapshot()
        packs = (self.daemon.state / "store/packs" / name for name in self.daemon.packs() - before)
        return snapshot, max(packs, key=lambda pack: pack.stat().st_size)

    def collect(self):
        """Leaves one pack partly dead and another wholly so, and awaits the sweep of both."""
        self.holds = change(self.box, self.step, 1)
        earlier, thinned = self.snapshot_with_pack()
        blocks = thinned.stat().st_blocks
        kept = self.box.snapshot()
        self.snapshots[kept["id"]] = self.holds
        later, emptied = self.snapshot_with_pack()
        self.box.restore(kept)

        def collected():
            self.status()
            return not emptied.exists() and thinned.stat().st_blocks < blocks

        def delete_and_await():
            for record in self.box.snapshots():
                if record["id"] in (earlier["id"], later["id"]):
                    self.daemon.api.delete_snapshot(record)
            wait_for(collected, "the collection")

        if not self.attempt(delete_and_await):
            delete_and_await()

    def run(self, name, action, points=4):
        self.action, self.step, self.met_fault = action, 0, True
        while self.met_fault:
            self.step += 1
            # A failed capture of new disk writes adds a fault point to the next, so with a change
            # before every try the sweep would never catch up.
            if self.status() == "running" and (name == "restore" or self.step % 4 == 1):
                self.holds = change(self.box, self.step, 1)
            getattr(self, name)()
            assert_nothing_strays(self.daemon)
            if name != "start" or self.status() == "running":
                assert contents(self.box) == self.holds
        assert self.step > points

    def check_snapshots(self):
        """Takes one more, to show that what the failures left of the base was sound."""
        self.snapshots[self.box.snapshot()["id"]] = self.holds
        wait_for(lambda: len(list(self.daemon.state.glob("layers/*"))) == 2, "old layers to go")
        for record in self.box.snapshots():
            self.box.restore(record)
            assert contents(self.box) == self.snapshots.pop(record["id"])
        assert not self.snapshots


@pytest.mark.parametrize("operation", ["snapshot", "restore", "stop", "start", "fork"])
def test_a_fault_at_any_step_loses_and_leaks_nothing(start_daemon, operation):
    daemon = start_daemon(snapshot_limit=100)
    packs = daemon.packs()
    sweep = Sweep(daemon)
    for action in ACTIONS:
        sweep.run(operation, action)
    sweep.check_snapshots()
    assert_store_empties(daemon, packs)


def test_a_fault_at_any_step_of_deleting_or_collecting_loses_and_leaks_nothing(start_daemon):
    daemon = start_daemon(snapshot_limit=100)
    packs = daemon.packs()
    sweep = Sweep(daemon)
    for action in ACTIONS:
        sweep.run("forget", action, points=1)
        sweep.run("delete", action, points=1)
        sweep.run("collect", f"{action} collect", points=3)
    sweep.check_snapshots()
    assert_store_empties(daemon, packs)


def test_a_client_that_hangs_up_leaves_a_whole_snapshot_or_none(api, box):
    holds = fill(box)
    body = json.dumps({"sandbox_id": box.id})
    request = (
        f"POST /v1/snapshots HTTP/1.1\r\nHost: {api.http.base_url.netloc.decode()}\r\n"
        f"Authorization: Bearer {api.key}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    for sent, patience in (request[:-5], 0.01), (request, 0.001), (request, 0.02), (request, 0.1):
        with socket.create_connection(("127.0.0.1", api.http.base_url.port)) as client:
            client.sendall(sent)
            client.settimeout(patience)
            with contextlib.suppress(TimeoutError):
                client.recv(1)
        assert contents(box) == holds

    snapshots = wait_for(box.snapshots, "a snapshot that no one waited for")
    assert len(snapshots) <= 3
    for snapshot in snapshots:
        box.restore(snapshot)
        assert contents(box) == holds


# Each with the rivals that may make it fail.
RACERS = {
    "exec": (lambda box, _: box.sh(CHECK), {"restore", "stop", "start", "delete"}),
    "snapshot": (lambda box, _: box.snapshot(), {"delete"}),
    "restore": (Box.restore, {"forget", "delete"}),
    "forget": (lambda box, snapshot: box.api.delete_snapshot(snapshot), {"forget", "delete"}),
    "fork": (lambda box, _: box.fork(), {"delete"}),
    "stop": (lambda box, _: box.stop(), {"stop", "start", "delete"}),
    "start": (lambda box, _: box.start(), {"stop", "start", "delete"}),
    "delete": (lambda box, _: box.delete(), {"delete"}),
}


def race(box, snapshot, pair):
    barrier = threading.Barrier(2)

    def run(name, rival):
        operation, spoilers = RACERS[name]
        barrier.wait()
        try:
            operation(box, snapshot)
            return True
        except ApiError as error:
            assert rival in spoilers and error.code in ("invalid_state", "not_found"), pair
            return False

    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(run, pair, reversed(pair)))
    assert any(outcomes), pair
    if pair[0] == pair[1] and pair[0] in RACERS[pair[0]][1]:
        assert not all(outcomes), pair


def test_every_pair_of_operations_can_race(daemon, api, box):
    holds = fill(box, 1)
    origin = box.snapshot()
    box.stop()
    racer = box.fork()
    for pair in itertools.combinations_with_replacement(RACERS, 2):
        snapshot = racer.snapshot()
        if "start" in pair and racer.record()["status"] == "running":
            racer.stop()
        elif "start" not in pair and racer.record()["status"] == "stopped":
            racer.start()
        race(racer, snapshot, pair)

        for record in api.sandboxes()[1:]:
            survivor = Box(api, record["id"])
            if record["status"] != "stopped":
                assert contents(survivor) == holds, pair
            if survivor.id != racer.id:
                survivor.delete()
        for record in racer.snapshots() if "delete" not in pair else []:
            api.delete_snapshot(record)
        if "delete" in pair:
            assert racer.record()["status"] == "deleted"
            racer = api.create(snapshot_id=origin["id"])
    assert_nothing_strays(daemon, daemon.settings["spares"])


def test_a_snapshot_that_this_host_cannot_load_is_refused(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    fill(box)
    snapshot = box.snapshot()
    holds = change(box, 1)
    daemon.restart(cpu_model="Nehalem")
    processes = daemon.vm_processes()

    for error in refusal(box.restore, snapshot), refusal(box.fork):
        assert error.code == "invalid_state"
        assert "Nehalem" in error.message
    assert contents(box) == holds
    assert daemon.vm_processes() == processes

    on_disk = box.sh(f"load check {DISK}")
    box.stop()
    assert "cold" in refusal(box.start).message
    box.start(cold=True)
    assert box.sh(f"load check {DISK}") == on_disk


def test_a_full_disk_fails_snapshots_and_nothing_else(cramped):
    packs = cramped.packs()
    box = cramped.api.create()
    fill(box, 24)
    first = box.snapshot()
    holds = change(box, 1, 24)
    box.sh("sync")
    taken = cramped.packs()

    # Room to begin but not to finish, and then none at all.
    for mib in 16, 0:
        leave_free(cramped, mib)
        assert refusal(box.snapshot).code == "storage_full"
        assert refusal(box.stop).code == "storage_full"
        assert refusal(box.forks, 2).code == "node_full"
        assert box.sh(CHECK) == holds
        assert box.snapshots() == [first]
        assert_nothing_strays(cramped)
        wait_for(lambda: cramped.packs() <= taken, "what the failures wrote to go")

    cramped.restart()
    cramped.api.delete_snapshot(first)
    leave_free(cramped, 200)
    second = box.snapshot()
    change(box, 2)
    box.restore(second)
    assert contents(box) == holds

    # Whatever fills the disk goes on to take the room that each delete is given.
    leave_free(cramped, 0)
    cramped.api.delete_snapshot(second)
    leave_free(cramped, 0)
    assert_store_empties(cramped, packs)


def test_a_guest_that_reaches_the_reserve_waits_for_room_and_loses_nothing(cramped):
    box, other = cramped.api.create().install_load(), cramped.api.create().install_load()
    other.sh(f"load fill {DISK} 64 0")
    leave_free(cramped, 16)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(box.sh, f"load fill {DISK} 48 1; load check {DISK}")
        wait_for(lambda: shutil.disk_usage(cramped.state).free < 8 << 20, "the reserve")
        wait_for(lambda: box.exec(argv=["true"], timeout_ms=500).get("timed_out"), "the pause")
        assert shutil.disk_usage(cramped.state).free > 3 << 20 and not writing.done()
        other.delete()
        written = writing.result()
    assert box.sh(f"echo 3 >/proc/sys/vm/drop_caches; load check {DISK}") == written
