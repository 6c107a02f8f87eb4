"""Takes and deletes many snapshots of one sandbox, which must leave no trace."""

from e2e import machines
from harness import wait_for

from .growth import open_files

# The guest's kernel touches a few pages of its own, and the maps have nodes in more packs.
SLACK_BYTES = 16 << 20


def assert_cycles_leave_no_trace(daemon, count):
    box = daemon.api.create()
    machines.fill(box)
    daemon.api.delete_snapshot(box.snapshot())
    machines.await_spares(daemon, daemon.settings["spares"])
    stored, files = daemon.stored_bytes(), open_files(daemon)

    for seed in range(count):
        holds = machines.change(box, seed)
        daemon.api.delete_snapshot(box.snapshot())

    wait_for(lambda: daemon.stored_bytes() < stored + SLACK_BYTES, "the store to shrink")
    wait_for(lambda: open_files(daemon) <= files, "the daemon to close its files")
    box.stop()
    box.start()
    assert machines.contents(box) == holds
    box.delete()
