import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ApiError, refused


def names(box):
    return [snapshot["name"] for snapshot in box.snapshots()]


def race(count, action):
    """Runs the action many times at once, and gives each outcome's error code or 'ok'."""

    def attempt(number):
        try:
            action(number)
            return "ok"
        except ApiError as error:
            return error.code

    with ThreadPoolExecutor(count) as pool:
        return sorted(pool.map(attempt, range(count)))


def test_the_record(api):
    box = api.create(name="fix-login")
    snapshot = box.snapshot(name="before", include_ram=True)
    member = api.call("GET", "/v1/whoami")["member"]

    assert (snapshot["sandbox_id"], snapshot["sandbox_name"]) == (box.id, "fix-login")
    assert snapshot["created_by"] == {"member_id": member["id"], "email": member["email"]}
    assert snapshot["size_bytes"] > 0 and snapshot["pause_ms"] > 0
    assert api.call("GET", f"/v1/snapshots/{snapshot['id']}") == snapshot
    assert api.call("GET", "/v1/snapshots") == {
        "snapshots": [snapshot], "available": True, "max_per_sandbox": 20,
    }
    assert box.restore(snapshot) == {"snapshot": snapshot, "sandbox": box.record()}


def test_default_names_never_collide_and_the_newest_is_first(box):
    box.stop()
    taken = [box.snapshot()["name"] for _ in range(6)]
    assert all(re.fullmatch(r"snapshot-\d{8}-\d{6}(-\d)?", name) for name in taken)
    assert len(set(taken)) == 6 and names(box) == taken[::-1]


def test_any_printable_name_is_kept_as_it_is(box):
    box.stop()
    odd = ["a b", "a/b", "..", "%2F", "\"'; DROP TABLE x; --", "<b>&amp;", "-rf", "123", " ",
           "snp_aaaaaaaaaaaaaaaa", "👩‍💻", "語" * 64]
    for name in odd:
        box.snapshot(name=name)
    assert names(box) == odd[::-1]


def test_names_that_are_refused(box):
    for name in ["", "x" * 65, "a\nb", "a\0b", "\x7f", "\x85", "a\u2028b", "a\u202eb"]:
        with refused("invalid_request", "name"):
            box.snapshot(name=name)
    assert names(box) == []


def test_names_are_unique_within_a_sandbox_after_normalization(box):
    first = box.snapshot(name="caf\u00e9")
    with refused("name_taken"):
        box.snapshot(name="cafe\u0301")
    box.fork().snapshot(name="caf\u00e9")

    box.api.delete_snapshot(first)
    assert box.snapshot(name="cafe\u0301")["name"] == "caf\u00e9"


def test_the_cap_holds_under_a_race(box):
    box.stop()
    outcomes = race(40, lambda number: box.snapshot(name=str(number)))
    assert outcomes == ["limit_reached"] * 20 + ["ok"] * 20

    with refused("name_taken"):
        box.snapshot(name=names(box)[0])
    box.api.delete_snapshot(box.snapshots()[7])
    box.snapshot()
    assert len(names(box)) == 20


def test_a_raced_name_has_one_winner(box):
    assert race(8, lambda _: box.snapshot(name="same")) == ["name_taken"] * 7 + ["ok"]


def test_the_cap_is_a_setting(start_daemon):
    api = start_daemon(snapshot_limit=1).api
    box = api.create()
    box.snapshot()
    with refused("limit_reached"):
        box.snapshot()
    assert api.call("GET", "/v1/snapshots")["max_per_sandbox"] == 1


def test_history_branches_and_survives_a_restore(box):
    first, second = box.snapshot(name="first"), box.snapshot(name="second")
    third = box.snapshot(name="third")
    box.restore(first)
    box.snapshot(name="branch")
    box.api.delete_snapshot(second)

    parents = {snapshot["name"]: snapshot["parent_id"] for snapshot in box.snapshots()}
    assert parents == {"first": None, "third": first["id"], "branch": first["id"]}
    assert box.restore(third)["sandbox"]["head_snapshot_id"] == third["id"]


def test_a_stopped_sandbox_stays_stopped(box):
    box.sh("echo before >/dev/shm/state")
    box.stop()
    snapshot = box.snapshot()
    assert box.record()["status"] == "stopped" and snapshot["size_bytes"] == 0

    box.start()
    box.sh("echo after >/dev/shm/state")
    box.stop()
    assert box.restore(snapshot)["sandbox"]["status"] == "stopped"
    box.start()
    assert box.sh("cat /dev/shm/state") == "before"


def test_deleting_a_sandbox_deletes_its_snapshots(api, box):
    snapshot = box.snapshot()
    kept = box.fork().snapshot()
    box.delete()

    assert api.call("GET", "/v1/snapshots")["snapshots"] == [kept]
    with refused("not_found"):
        box.restore(snapshot)
    with refused("not_found"):
        api.delete_snapshot(snapshot)


def test_pages_cover_the_list(api, box):
    box.stop()
    for number in range(5):
        box.snapshot(name=str(number))

    pages, query = [], {"limit": 2}
    while query.get("cursor", "first"):
        reply = api.call("GET", "/v1/snapshots", params=query)
        pages.append([snapshot["name"] for snapshot in reply["snapshots"]])
        query["cursor"] = reply["next_cursor"]
    assert pages == [["4", "3"], ["2", "1"], ["0"]]


def test_an_old_snapshot_gets_a_new_emulator_whose_clock_has_not_run_ahead(start_daemon):
    daemon = start_daemon()
    if daemon.api.call("GET", "/v1/status")["accelerator"] != "tcg":
        pytest.skip("KVM can set the cycle counter back")
    box = daemon.api.create()
    pid = box.sh("sleep 1000 & echo $!")
    snapshot = box.snapshot()
    emulator = daemon.vm_processes("qemu-system")

    daemon.stop()
    database = sqlite3.connect(daemon.state / "db/cairn.sqlite", isolation_level=None)
    database.execute("UPDATE snapshots SET created_at = '2020-01-01T00:00:00Z'")
    database.close()
    daemon.start()

    box.restore(snapshot)
    assert box.sh("pgrep sleep") == pid
    assert daemon.vm_processes("qemu-system").keys().isdisjoint(emulator)
