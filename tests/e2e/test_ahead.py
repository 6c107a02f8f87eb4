"""Changes are stored while a guest is idle. The daemon audits all of RAM at each capture."""

import contextlib
import itertools
from pathlib import Path

import pytest
from e2e.machines import (
    DISK,
    assert_store_empties,
    await_status,
    change,
    contents,
    fill,
    leave_free,
)
from harness import wait_for

MIB = 1 << 20


@pytest.fixture(autouse=True)
def exact_tracking(shared_daemon):
    if shared_daemon.api.call("GET", "/v1/status")["page_tracking"] != "exact":
        pytest.skip("only exact tracking writes RAM ahead")


def work(box, seed, mib=2):
    """The loop keeps a slow sync from passing for a lull."""
    spin = "nice -n 19 sh -c 'while :; do :; done' & trap 'kill $!' EXIT"
    return change(box, seed, mib, first=spin)


def is_writing_ahead(daemon):
    names = Path(f"/proc/{daemon.process.pid}/task").glob("*/comm")
    try:
        return any(name.read_text() == "ahead\n" for name in names)
    except OSError:
        return True


class Drafts:
    """The packs that have come since this was made."""

    def __init__(self, daemon):
        self.daemon = daemon
        self.newest = max(daemon.packs())
        self.earlier_layers = self.linked_layers()

    def linked_layers(self):
        linked = set()
        for path in self.daemon.state.glob("layers/*.pages"):
            with contextlib.suppress(FileNotFoundError):
                if path.stat().st_nlink == 2:
                    linked.add(path)
        return linked

    def have_layers(self, count):
        """Whether that many rounds have taken over a disk layer, and ended."""
        linked = self.linked_layers() - self.earlier_layers
        return len(linked) >= count and not is_writing_ahead(self.daemon)

    def sizes(self):
        names = sorted(name for name in self.daemon.packs() if name > self.newest)
        return [(self.daemon.state / "store/packs" / name).stat().st_size for name in names]

    def await_layers(self, count):
        """Gives the packs' sizes: that of RAM, and then the layers'."""
        wait_for(lambda: self.have_layers(count), "a round")
        return self.sizes()


def test_a_snapshot_after_some_rounds_writes_little_and_holds_everything(daemon, box):
    first_holds, first = fill(box, 8), box.snapshot()
    drafts = Drafts(daemon)
    for seed in 1, 2:
        holds = work(box, seed, 6)
        ahead = drafts.await_layers(seed)
    second = box.snapshot()
    assert sum(drafts.sizes()) - sum(ahead) < 4 * MIB
    assert second["size_bytes"] > 18 * MIB

    work(box, 3)
    box.restore(first)
    assert contents(box) == first_holds
    box.restore(second)
    assert contents(box) == holds


def test_what_changes_after_a_round_is_in_the_snapshot(daemon, box):
    fill(box)
    box.snapshot()
    drafts = Drafts(daemon)
    work(box, 1, 4)
    drafts.await_layers(1)
    holds = work(box, 2, 1)
    assert contents(box.fork()) == holds


def test_a_restore_undoes_and_frees_what_was_written_ahead(daemon, box):
    holds, snapshot = fill(box), box.snapshot()
    packs, drafts = daemon.packs(), Drafts(daemon)
    work(box, 1)
    drafts.await_layers(1)
    written = daemon.packs() - packs
    box.restore(snapshot)
    assert contents(box) == holds
    wait_for(lambda: not daemon.packs() & written, "the draft to be collected")


def test_a_vm_that_dies_keeps_the_disk_writes_of_a_draft(daemon, box):
    fill(box)
    box.snapshot()
    drafts = Drafts(daemon)
    work(box, 1)
    drafts.await_layers(1)
    on_disk = box.sh(f"load scatter {DISK} 1 2; load check {DISK}")
    daemon.kill_vms()
    await_status(box, "error")
    box.start()
    assert box.sh(f"load check {DISK}") == on_disk


def test_the_budget_holds_and_a_sandbox_without_snapshots_gets_none(start_daemon):
    daemon = start_daemon(write_ahead_mb=16)
    box, unsaved = daemon.api.create(), daemon.api.create()
    fill(box, 8)
    fill(unsaved, 8)
    box.snapshot()
    drafts = Drafts(daemon)
    holds = work(box, 1, 8)
    ram, layer = drafts.await_layers(1)
    assert 8 * MIB < layer < ram + layer < 16.1 * MIB

    snapshot = box.snapshot()
    work(box, 2)
    box.restore(snapshot)
    assert contents(box) == holds


def test_a_draft_gives_way_when_the_disk_runs_short(cramped):
    cramped.restart(write_ahead_mb=64)
    box = cramped.api.create()
    fill(box)
    box.snapshot()
    packs, drafts = cramped.packs(), Drafts(cramped)
    holds = work(box, 1)
    drafts.await_layers(1)
    leave_free(cramped, 50)
    wait_for(lambda: cramped.packs() <= packs, "the draft to be collected")
    assert contents(box.fork()) == holds


@pytest.mark.parametrize("action", ["enospc", "kill"])
def test_a_fault_at_any_step_of_a_round_loses_and_leaks_nothing(start_daemon, action):
    daemon = start_daemon(write_ahead_mb=None)
    packs = daemon.packs()
    box = daemon.api.create()
    fill(box, 2)
    box.snapshot()
    for step in itertools.count(1):
        drafts = Drafts(daemon)
        holds = work(box, step)
        daemon.arm_fault(step, f"{action} ahead")
        wait_for(lambda: not daemon.fault_file.exists() or drafts.have_layers(1), "a round")
        met_fault = daemon.disarm_fault()
        if met_fault and action == "kill":
            assert daemon.process.wait(timeout=60) == -9
            daemon.start()
        box.restore(box.snapshot())
        assert contents(box) == holds
        if not met_fault:
            break
    assert step > 3
    assert_store_empties(daemon, packs)
