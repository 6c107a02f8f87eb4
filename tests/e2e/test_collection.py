"""Space follows what is kept, and comes back when that is deleted."""

from e2e.machines import DISK, RAM, assert_store_empties, change, contents, fill
from harness import wait_for

MIB = 1 << 20


def await_shrinking(daemon, stored, mib):
    wait_for(lambda: daemon.stored_bytes() <= stored - mib * MIB, f"{mib} MiB to come back")


def test_a_snapshot_adds_only_what_changed(daemon, box):
    fill(box, 32)
    assert box.snapshot()["size_bytes"] > 64 * MIB
    stored = daemon.stored_bytes()
    box.sh(f"load change {RAM} 8 1")
    assert 8 * MIB < box.snapshot()["size_bytes"] < 12 * MIB
    assert daemon.stored_bytes() < stored + 12 * MIB


def test_deleting_gives_back_what_nothing_else_needs(start_daemon):
    daemon = start_daemon()
    packs = daemon.packs()
    box = daemon.api.create()
    fill(box, 16)
    first = box.snapshot()
    holds = change(box, 1, 8)
    second = box.snapshot()

    # Half of both files, and of the cache of one, is the first snapshot's alone.
    stored = daemon.stored_bytes()
    daemon.api.delete_snapshot(first)
    await_shrinking(daemon, stored, 22)

    child = daemon.api.create(snapshot_id=second["id"])
    change(box, 2, 16)
    box.snapshot()
    stored = daemon.stored_bytes()
    box.delete()
    await_shrinking(daemon, stored, 46)
    assert contents(child) == holds
    assert_store_empties(daemon, packs)


def test_a_restore_gives_back_what_it_discards(daemon, box):
    snapshot = box.install_load().snapshot()
    box.sh(f"load fill {DISK} 32 1")
    stored = daemon.stored_bytes()
    box.restore(snapshot)
    await_shrinking(daemon, stored, 31)
