"""Packs that rot or vanish, `verify`, the scrub, and backups."""

import io
import shutil
import sqlite3
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.machines import (
    DISK,
    assert_nothing_strays,
    await_status,
    change,
    contents,
    fill,
    refusal,
)
from harness import Box, Daemon, refused, wait_for

MARK = b"only in the second"


class History:
    """A sandbox back at its sound snapshot, and two later ones that share a marked pack."""

    def __init__(self, daemon):
        self.box = daemon.api.create()
        self.holds = fill(self.box, 1)
        self.sound = self.box.snapshot()
        before = daemon.packs()
        self.box.sh(f"yes '{MARK.decode()}' | head -c 1M >/dev/shm/marked")
        self.second = self.box.snapshot(name="second")
        paths = [daemon.state / "store/packs" / name for name in daemon.packs() - before]
        (self.pack,) = [path for path in paths if MARK in path.read_bytes()]
        self.third = self.box.snapshot(name="third")
        self.box.restore(self.sound)

    def swap(self, old, new):
        with self.pack.open("r+b") as pack:
            pack.write(self.pack.read_bytes().replace(old, new))

    def damaged(self):
        return {record["name"] for record in self.box.snapshots() if record["damage"]}


def verify(daemon):
    return daemon.api.call("POST", "/v1/host/verify")


def back_up(daemon, directory):
    reply = daemon.api.send("GET", "/v1/host/backup")
    directory.mkdir()
    subprocess.run(["tar", "-x", "-C", directory], input=reply.content, check=True)
    return reply.content


@pytest.mark.parametrize("harm", ["rot", "loss"])
def test_damage_is_found_on_first_use_and_the_error_names_the_snapshots(start_daemon, harm):
    daemon = start_daemon()
    history = History(daemon)
    daemon.stop()
    if harm == "rot":
        history.swap(MARK, MARK.upper())
    else:
        history.pack.unlink()
    daemon.start()
    processes = daemon.vm_processes()

    for error in (
        refusal(history.box.restore, history.second),
        refusal(daemon.api.create, snapshot_id=history.third["id"]),
        refusal(daemon.api.call, "GET", "/v1/host/backup"),
    ):
        assert error.status == 500 and history.pack.name in error.message
        assert f"{history.third['id']} 'third', {history.second['id']} 'second'" in error.message
        assert history.sound["id"] not in error.message
    assert history.damaged() == {"second", "third"}
    assert contents(history.box) == history.holds
    assert daemon.vm_processes() == processes
    assert_nothing_strays(daemon)

    daemon.api.delete_snapshot(history.second)
    daemon.api.delete_snapshot(history.third)
    assert verify(daemon)["ok"]
    wait_for(lambda: not history.pack.exists(), "collection to go on")


def test_verify_finds_rot_in_trusted_pages_and_sees_them_mended(start_daemon):
    daemon = start_daemon()
    history = History(daemon)
    findings = verify(daemon)
    assert findings["ok"] and findings["checked_bytes"] > 100 << 20

    history.swap(MARK, MARK.upper())
    findings = verify(daemon)
    assert not findings["ok"]
    assert [(problem["kind"], problem["name"]) for problem in findings["problems"]] == [
        ("snapshot", "third"), ("snapshot", "second"),
    ]
    with refused("internal", "'second'"):
        history.box.restore(history.second)
    assert "\ncairn_damaged_snapshots 2\n" in daemon.api.send("GET", "/metrics").text

    history.swap(MARK.upper(), MARK)
    assert verify(daemon)["ok"] and not history.damaged()
    history.box.restore(history.second)
    assert history.box.sh("head -n 1 /dev/shm/marked") == MARK.decode()

    with sqlite3.connect(daemon.state / "db/cairn.sqlite") as database:
        database.execute("INSERT INTO members VALUES ('mem_x', 'org_gone', 'x', 'owner')")
    database.close()
    (problem,) = verify(daemon)["problems"]
    assert problem["kind"] == "database" and "workspaces" in problem["message"]


def test_the_scrub_stops_a_guest_that_runs_on_rot(start_daemon):
    daemon = start_daemon()
    history = History(daemon)
    child = daemon.api.create(snapshot_id=history.third["id"])
    child.sh("echo flushed >note; sync")
    history.swap(MARK, MARK.upper())
    daemon.restart(scrub_interval_s=1)

    assert "damaged" in await_status(child, "error")
    wait_for(lambda: history.damaged() == {"second", "third"}, "the snapshots to be marked")
    assert contents(history.box) == history.holds
    child.start()
    assert child.sh("cat note") == "flushed"


def test_a_store_older_than_its_database_gives_errors_and_never_another_snapshot(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    box.stop()
    store, older = daemon.state / "store", daemon.scratch / "older"
    daemon.stop()
    older.mkdir()
    shutil.copy(store / "header", older)
    packs = daemon.packs()

    child = daemon.start().api.create()
    lost = child.snapshot(name="lost")
    child.stop()
    daemon.stop()
    shutil.copy(older / "header", store)
    missing = daemon.packs() - packs
    for name in missing:
        (store / "packs" / name).unlink()

    daemon.start()
    box.start()
    for _ in missing:
        box.snapshot()
    assert not missing & daemon.packs()
    with refused("internal", "'lost'"):
        child.restore(lost)


def test_a_daemon_starts_on_a_backup_taken_amid_work(start_daemon, tmp_path):
    daemon = start_daemon()
    running = daemon.api.create()
    first_holds = fill(running)
    first = running.snapshot()
    stopped, dead, busy = running.forks(3)
    stopped.stop()
    holds = change(running, 1)
    change(dead, 2)
    on_disk = dead.sh(f"sync; load check {DISK}")
    refusal(dead.sh, "poweroff; sleep 100")
    await_status(dead, "error")
    tenant = daemon.api.with_new_key(workspace="tenant")

    done = threading.Event()

    def churn():
        previous = busy.snapshot()
        while not done.is_set():
            previous, doomed = busy.snapshot(), previous
            daemon.api.delete_snapshot(doomed)

    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn)
        try:
            tar = back_up(daemon, tmp_path / "copy")
        finally:
            done.set()
        churning.result()
    assert {member.mode for member in tarfile.open(fileobj=io.BytesIO(tar))} == {0o600}
    assert contents(running) == holds

    with Daemon(tmp_path / "copy") as copy:
        assert verify(copy)["ok"]
        statuses = [record["status"] for record in copy.api.sandboxes()]
        assert statuses == ["stopped", "stopped", "error", "stopped"]
        tenant.point_at(copy.api.url, tenant.key)
        assert tenant.sandboxes() == []

        resumed, revived, churned = (Box(copy.api, box.id) for box in (running, dead, busy))
        for box in resumed, revived, churned:
            box.start()
        assert contents(resumed) == holds
        assert revived.sh(f"load check {DISK}") == on_disk
        for box, snapshot in (resumed, first), (churned, churned.snapshots()[0]):
            box.restore(snapshot)
            assert contents(box) == first_holds
    assert contents(running) == holds


def test_a_dropped_backup_lets_collection_and_the_next_backup_go_on(start_daemon):
    daemon = start_daemon()
    packs = daemon.packs()
    box = daemon.api.create()
    with daemon.api.http.stream("GET", "/v1/host/backup"):
        with refused("concurrency_limit"):
            daemon.api.call("GET", "/v1/host/backup")
        box.delete()
    wait_for(lambda: daemon.packs() <= packs, "collection")
    wait_for(lambda: daemon.api.send("HEAD", "/v1/host/backup").is_success, "the next backup")
    wait_for(lambda: not (daemon.state / "db/backup").exists(), "its records to go")
