"""Labels, pins and expiry; retention, schedules and idle stops; usage."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.machines import await_status, in_background
from harness import refused, wait_for


def in_seconds(count):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + count))


def patch(api, snapshot, **fields):
    return api.call("PATCH", f"/v1/snapshots/{snapshot['id']}", fields)


def ids(records):
    return [record["id"] for record in records]


def await_only(box, *snapshots):
    wait_for(lambda: ids(box.snapshots())[::-1] == ids(snapshots), "snapshots to be deleted")


@pytest.fixture
def stopped(box):
    """Its snapshots cost nothing."""
    box.stop()
    return box


def test_labels_select_snapshots_and_can_change(api, stopped):
    labels = {"step": "3", "git/branch": "a=b \"c\" é'"}
    first = stopped.snapshot(labels=labels, expires_at="2999-01-01T02:00:00+02:00")
    second = stopped.snapshot(labels={"step": "3"})
    assert (first["labels"], first["expires_at"]) == (labels, "2999-01-01T00:00:00Z")

    def having(*pairs):
        return ids(api.call("GET", "/v1/snapshots", params={"label": pairs})["snapshots"])

    assert having("step=3") == ids([second, first])
    assert having("step=3", f"git/branch={labels['git/branch']}") == [first["id"]]
    assert having("step=4") == []

    assert patch(api, first, pinned=True) == {**first, "pinned": True}
    cleared = patch(api, first, labels=None, expires_at=None, pinned=False)
    assert cleared == {**first, "labels": {}, "expires_at": None}


def test_bad_upkeep_fields_are_named(api, stopped):
    for fields in [
        {"labels": {"a b": ""}}, {"labels": {"a": "x" * 257}}, {"labels": {"a": "\x1b"}},
        {"labels": {"a": None}}, {"labels": dict.fromkeys(map(str, range(33)), "")},
        {"expires_at": "tomorrow"}, {"expires_at": in_seconds(-5)},
    ]:
        with refused("invalid_request", *fields):
            stopped.snapshot(**fields)
    for code, fields in [
        ("invalid_request", {"retention": {}}), ("bad_request", {"retention": 5}),
        ("bad_request", {"retention": {"keep": 1}}), ("invalid_request", {"idle_stop_seconds": 0}),
    ]:
        with refused(code, *fields):
            stopped.update(**fields)
    with refused("invalid_request", "KEY=VALUE"):
        api.call("GET", "/v1/snapshots", params={"label": "step"})
    assert stopped.snapshots() == []


def test_a_pin_stands_in_the_way_of_deletes_and_of_expiry(api, stopped):
    pinned = stopped.snapshot(name="keep", pinned=True, expires_at=in_seconds(2))
    stopped.snapshot(name="brief", expires_at=in_seconds(2))
    other = stopped.snapshot(pinned=True)
    await_only(stopped, pinned, other)
    for delete in stopped.delete, lambda: api.delete_snapshot(pinned):
        with refused("invalid_state", "pinned"):
            delete()

    patch(api, pinned, pinned=False)
    await_only(stopped, other)
    api.delete_snapshot(other, force=True)
    stopped.snapshot(pinned=True)
    assert stopped.delete(force=True)["status"] == "deleted"


def test_a_rule_keeps_the_last_few_and_spares_named_and_pinned_ones(api, stopped):
    named, pinned = stopped.snapshot(name="mine"), stopped.snapshot(pinned=True)
    taken = [stopped.snapshot() for _ in range(18)]
    with refused("limit_reached"):
        stopped.snapshot()

    stopped.update(retention={"keep_last": 18})
    taken.append(stopped.snapshot())
    assert ids(stopped.snapshots())[::-1] == ids([named, pinned, *taken[1:]])
    assert stopped.snapshots()[-3]["parent_id"] == pinned["id"]
    with refused("limit_reached"):
        stopped.snapshot(name="no room")
    removal = api.call("GET", "/v1/audit")["entries"][1]
    assert (removal["action"], removal["target"], removal["key_id"]) == (
        "snapshot.delete", taken[0]["id"], None,
    )

    stopped.update(retention={"keep_last": 1})
    await_only(stopped, named, pinned, taken[-1])
    last = stopped.snapshot()
    assert last["parent_id"] == pinned["id"]
    stopped.update(retention={"keep_last": 1, "include_named": True})
    await_only(stopped, pinned, last)
    stopped.update(retention={"max_age_seconds": 1, "include_pinned": True})
    await_only(stopped, last)
    assert stopped.update(retention=None)["retention"] is None


def test_a_snapshot_that_fails_displaces_none(daemon, api):
    box = api.create(retention={"keep_last": 1})
    only = box.snapshot()
    daemon.arm_fault(3, "enospc")
    with refused("storage_full"):
        box.snapshot()
    assert box.snapshots() == [only]
    assert box.fork().record()["retention"]["keep_last"] == 1
    assert box.fork(retention={"keep_last": 2}).record()["retention"]["keep_last"] == 2


def skips(api):
    metrics = api.send("GET", "/metrics").text
    counted = re.search(r'action="schedule.skip",outcome="ok"} (\d+)', metrics)
    return int(counted[1]) if counted else 0


def await_rest(box):
    """Gives the snapshots once the schedule has skipped twice in a row."""

    def rests():
        snapshots, skipped = box.snapshots(), skips(box.api)
        wait_for(lambda: skips(box.api) >= skipped + 2 or box.snapshots() != snapshots, "a turn")
        return box.snapshots() == snapshots and snapshots

    return wait_for(rests, "the schedule to rest")


def test_a_schedule_takes_each_change_and_skips_idle_noise(start_daemon):
    daemon = start_daemon(audit=False)
    box = daemon.api.create(snapshot_every_seconds=1)
    assert await_rest(box)[0]["origin"] == "scheduled"

    box.sh("echo small >/dev/shm/note")
    box.restore(await_rest(box)[0])
    assert box.sh("cat /dev/shm/note") == "small"

    # Work that no call announces, first in RAM alone and then on the disk.
    for work, proof in [
        ("head -c 8M /dev/urandom >/dev/shm/more", "test -s /dev/shm/more"),
        ("echo x >note; sync", "test -s note"),
    ]:
        in_background(box, f"sleep 4; {work}; sleep 1000")
        before = box.snapshot()

        def was_taken():
            newest = box.snapshots()[0]
            if newest == before:
                return False
            child = daemon.api.create(snapshot_id=newest["id"], snapshot_every_seconds=10**6)
            return child.exec(argv=proof.split())["exit_code"] == 0

        wait_for(was_taken, "a scheduled snapshot of the work")

    box.update(snapshot_every_seconds=None)
    assert daemon.restart().api.sandboxes()[0]["snapshot_every_seconds"] is None


def test_an_idle_sandbox_stops_and_a_busy_one_does_not(api, box):
    box.sh("echo kept >/dev/shm/note")
    waiting, computing = box.forks(2)
    in_background(computing, "while :; do :; done")
    with ThreadPoolExecutor() as pool:
        command = pool.submit(waiting.sh, "mkfifo /tmp/go; cat /tmp/go")
        wait_for(lambda: waiting.sh("ls /tmp/go || true"), "the command to start")
        for sandbox in waiting, computing:
            sandbox.update(idle_stop_seconds=1)
        box.update(idle_stop_seconds=3)

        assert "idle" in await_status(box, "stopped")
        assert [sandbox.record()["status"] for sandbox in (waiting, computing)] == ["running"] * 2
        waiting.sh("echo done >/tmp/go")
        assert command.result() == "done"
    await_status(waiting, "stopped")
    box.start()
    assert box.sh("cat /dev/shm/note") == "kept"


def test_usage_says_what_deleting_frees(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    start = box.snapshot()
    box.sh("head -c 16M /dev/urandom >/dev/shm/a")
    alone = box.snapshot()
    box.restore(start)
    box.sh("head -c 16M /dev/urandom >/dev/shm/b")
    twins = [box.snapshot(), box.snapshot()]
    box.restore(start)
    box.stop()

    def usage():
        (sandbox,) = daemon.api.call("GET", "/v1/usage")["sandboxes"]
        return {record["id"]: record["frees_bytes"] for record in [sandbox, *sandbox["snapshots"]]}

    frees = usage()
    assert frees[alone["id"]] > 16 << 20 and frees[twins[0]["id"]] < 4 << 20
    assert frees[box.id] == daemon.api.call("GET", "/v1/usage")["used_bytes"] > 32 << 20
    daemon.api.delete_snapshot(twins[1])
    assert usage()[twins[0]["id"]] > 16 << 20

    deletes = {alone["id"]: lambda: daemon.api.delete_snapshot(alone), box.id: box.delete}
    for subject, delete in deletes.items():
        daemon.restart()
        promised = usage()[subject]
        before = daemon.stored_bytes()
        delete()
        wait_for(lambda: before - daemon.stored_bytes() >= promised * 0.99, "the space to return")
        assert before - daemon.stored_bytes() < promised + (4 << 20)
