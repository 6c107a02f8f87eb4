"""Forks, sandboxes made from snapshots, and the pool of spare VMs that they start on."""

import os
import re

from e2e.machines import (
    assert_nothing_strays,
    await_file,
    await_spares,
    change,
    contents,
    fill,
    in_background,
    refusal,
)
from harness import wait_for


def test_forks_come_from_one_instant_and_the_parent_goes_on(box):
    """The counter stops in a child, whose name is no longer the one that it began with."""
    holds = fill(box)
    pid = in_background(
        box, 'while read name </etc/hostname; [ "$name" = $HOSTNAME ]; do echo; done >/run/count'
    )
    await_file(box, "/run/count")
    children = box.forks(3)
    box.sh(f"kill {pid}")

    assert {child.record()["parent_sandbox_id"] for child in children} == {box.id}
    assert len({child.sh("sleep 0.1; wc -l </run/count") for child in children}) == 1
    assert {contents(member) for member in [box, *children]} == {holds}
    assert box.snapshots() == []


def test_a_stopped_parent_forks_and_stays_stopped(box):
    holds = fill(box)
    box.stop()
    assert contents(box.fork()) == holds
    assert box.record()["status"] == "stopped"


def test_forks_are_all_made_or_none(start_daemon):
    daemon = start_daemon(uid_count=3, running_limit=4)
    box = daemon.api.create()
    assert "running-limit" in refusal(box.forks, 4).message

    # Admission lets these in, and then under root the last of them finds no user id.
    if os.geteuid() == 0:
        assert "uid-count" in refusal(box.forks, 3).message
    assert [record["id"] for record in daemon.api.sandboxes()] == [box.id]
    assert_nothing_strays(daemon)
    assert len(box.forks(2)) == 2


def test_a_sandbox_made_from_a_snapshot_outlives_its_source(daemon, api, box):
    holds = fill(box)
    snapshot = box.snapshot()
    change(box, 1, 4)
    box.snapshot()
    child = api.create(snapshot_id=snapshot["id"])

    stored = daemon.stored_bytes()
    box.delete()
    wait_for(lambda: daemon.stored_bytes() < stored - (8 << 20), "a collection")
    assert refusal(api.create, snapshot_id=snapshot["id"]).code == "not_found"
    assert contents(child) == holds
    child.stop()
    child.start()
    assert contents(child) == holds


def test_spares_are_used_and_replaced(start_daemon):
    daemon = start_daemon(spares=2)
    daemon.api.create().delete()
    spares = await_spares(daemon, 2)

    box = daemon.api.create()
    refilled = await_spares(daemon, 2)
    assert spares.keys() < refilled.keys()
    box.delete()
    assert len(spares.keys() - await_spares(daemon, 2).keys()) == 1

    daemon.stop()
    assert not daemon.vm_processes()


def test_spares_follow_the_sizes_in_use(start_daemon):
    daemon = start_daemon(spares=2)

    def sizes():
        commands = map(" ".join, daemon.vm_processes("qemu-system").values())
        return sorted(int(re.search(r'"size":(\d+)', command)[1]) >> 20 for command in commands)

    daemon.api.create(ram_mb=320).delete()
    wait_for(lambda: sizes() == [320] * 2, "spares of the only size")
    daemon.api.create(ram_mb=256).delete()
    wait_for(lambda: sizes() == [256, 320], "a spare of each size")


def test_spares_that_died_or_were_orphaned_are_replaced(start_daemon):
    daemon = start_daemon(spares=1)
    daemon.api.create().delete()
    await_spares(daemon, 1)
    daemon.kill_vms(program="qemu-system")
    box = daemon.api.create()
    before = await_spares(daemon, 1)

    daemon.kill()
    daemon.start()
    assert len(before.keys() & await_spares(daemon, 1).keys()) == 1
    assert box.fork().sh("echo alive") == "alive"
