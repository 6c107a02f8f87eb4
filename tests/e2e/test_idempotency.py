import contextlib
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from harness import refused, wait_for
from harness.api import SMALL


def keyed(api, method, path, body=None, **options):
    """Gives a function that makes the call, always with the same key."""
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    return lambda: api.call(method, path, body, headers=headers, **options)


def test_every_changing_call_repeats_its_reply(api, box):
    snapshot = box.snapshot()
    file = {"params": {"path": "f"}}
    for call in [
        keyed(api, "POST", "/v1/sandboxes", SMALL),
        keyed(api, "POST", f"{box.path}/forks", {"count": 2}),
        keyed(api, "POST", "/v1/snapshots", {"sandbox_id": box.id, "name": "once"}),
        keyed(api, "POST", f"{box.path}/exec", {"command": "echo $RANDOM $$"}),
        keyed(api, "PUT", f"{box.path}/files", content=b"text", **file),
        keyed(api, "DELETE", f"{box.path}/files", **file),
        keyed(api, "POST", f"{box.path}/stop"),
        keyed(api, "POST", f"{box.path}/start"),
        keyed(api, "DELETE", f"/v1/snapshots/{snapshot['id']}"),
        keyed(api, "DELETE", box.path),
    ]:
        assert call() == call()
    assert len(api.sandboxes()) == 3


def test_a_repeat_does_not_undo_later_work(api, box):
    restore = keyed(api, "POST", f"/v1/snapshots/{box.snapshot()['id']}/restore")
    write = keyed(api, "PUT", f"{box.path}/files", content=b"first", params={"path": "f"})
    restore()
    write()
    box.sh("echo later >f")
    restore()
    write()
    assert box.sh("cat f") == "later"


def test_repeats_at_once_run_a_command_once(api, box):
    run = keyed(api, "POST", f"{box.path}/exec", {"argv": ["sh", "-c", "echo x >>log; sleep 1"]})
    with ThreadPoolExecutor(4) as pool:
        replies = [future.result() for future in [pool.submit(run) for _ in range(4)]]
    assert replies == replies[:1] * 4 and box.sh("cat log") == "x"


def test_a_refused_call_may_be_tried_again(api, box):
    run = keyed(api, "POST", f"{box.path}/exec", {"argv": ["true"]})
    box.stop()
    with refused("invalid_state", "stopped"):
        run()
    box.start()
    assert run()["exit_code"] == 0


def test_a_key_belongs_to_one_request(api, box):
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    api.call("POST", f"{box.path}/files/directory?path=a", headers=headers)
    for path in (f"{box.path}/files/directory?path=b", f"{box.path}/stop"):
        with refused("invalid_request", "Idempotency-Key"):
            api.call("POST", path, headers=headers)


def test_keys_outlive_a_killed_daemon(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    snapshot = keyed(daemon.api, "POST", "/v1/snapshots", {"sandbox_id": box.id})
    run = keyed(daemon.api, "POST", f"{box.path}/exec", {"command": "echo x >>log; sleep 1000"})
    first = snapshot()

    with ThreadPoolExecutor(1) as pool:
        interrupted = pool.submit(run)
        wait_for(lambda: box.sh("cat log 2>/dev/null || true"), "the command to start")
        daemon.kill()
        with pytest.raises(httpx.TransportError):
            interrupted.result()
    daemon.start()

    assert snapshot() == first
    with refused("invalid_state", "not run again"):
        run()
    assert box.sh("cat log") == "x"


def test_long_replies_are_dropped_before_their_keys(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    short, long = (
        keyed(daemon.api, "POST", f"{box.path}/exec", {"argv": ["seq", count]})
        for count in ("1", "10000")
    )
    first = short()
    assert long() == long()
    daemon.kill()
    with contextlib.closing(sqlite3.connect(daemon.state / "db/cairn.sqlite")) as database:
        database.executescript("UPDATE requests SET created_at = created_at - 3600")
    daemon.start()

    wait_for(lambda: daemon.query("SELECT count(reply) FROM requests") == 1, "the long reply to go")
    assert short() == first
    with refused("invalid_state", "not run again"):
        long()
