"""Sandboxes, snapshots, commands and attempts through the Python SDK."""

import asyncio
import dataclasses

import cairn
import pytest
from harness.api import SMALL
from harness.contract import specification
from harness.faulty_proxy import http_reply
from test_python_sdk_support import fails_with, sh

pytest_plugins = ["test_python_sdk_support"]

ODD_NAMES = [
    "two words",
    "a/b",
    "..",
    "%2F",
    "\"double\" 'single'",
    "<b>&amp;</b>",
    "-rf",
    "20260101",
    "snp_aaaaaaaaaaaaaaaa",
    "größe 🪨",
]


def test_a_sandbox_from_creation_to_deletion(sdk):
    box = sdk.sandboxes.create(name="first", git_repo="a/b", git_branch="c", pr_number=7, **SMALL)
    assert (box.name, box.status, box.record.ram_mb) == ("first", "running", 256)
    assert (box.record.git_repo, box.record.git_branch, box.record.pr_number) == ("a/b", "c", 7)
    assert box.record.created_by.member_id == sdk.whoami().member.id

    twin = sdk.sandboxes.get(box.id)
    assert box.stop().status == "stopped"
    assert twin.status == "running" and twin.refresh().status == "stopped"
    assert sdk.sandboxes.list(status="running") == []
    assert [found.id for found in sdk.sandboxes.list(status=["error", "stopped"])] == [box.id]
    with fails_with("invalid_state", 409, "is stopped"):
        box.wait_until_running()

    box.start()
    assert twin.wait_until_running().status == "running"
    assert box.delete().status == "deleted"
    assert sdk.sandboxes.list() == []


def test_status_and_whoami(sdk):
    status, identity = sdk.status(), sdk.whoami()
    assert status.state == "operational" and "store" in [part.id for part in status.components]
    assert identity.operator and identity.org.id == sdk.request("GET", "/v1/whoami")["org"]["id"]


def test_exec(sdk_box):
    result = sdk_box.exec("echo $A; pwd; cat >&2; exit 3", cwd="/tmp", env={"A": "b=c"}, stdin="é")
    assert (result.exit_code, result.stdout, result.stderr) == (3, "b=c\n/tmp\n", "é")
    assert sdk_box.exec(["printf", "%s|", "$A", "", "a b"]).stdout == "$A||a b|"
    assert sdk_box.exec(["sleep", "600"], timeout_ms=50).timed_out

    with fails_with("command_failed", match="exited with 4: one two") as caught:
        sh(sdk_box, r"printf 'one\n\033two' >&2; exit 4")
    assert caught.value.result.exit_code == 4
    with fails_with("invalid_request", match="'A=B'"):
        sdk_box.exec("true", env={"A=B": "c"})


def test_the_session_and_ram_follow_snapshots_and_forks(sdk):
    box = sdk.sandboxes.create(cwd="/tmp", env={"A": "secret"}, **SMALL)
    assert "secret" not in repr(box.record)
    sh(box, "echo kept > /dev/shm/note")
    snapshot = box.snapshot()
    show = "echo $PWD $A $B $(cat /dev/shm/note)"

    assert box.set_session(cwd="/etc").record.env == {"A": "secret"}
    assert box.set_session(env={"B": "2"}).record.cwd == "/etc"
    children = [box.fork(name="one", network="none", idle_stop_seconds=999), *box.forks(2)]
    assert children[0].name == "one" and len({child.id for child in children}) == 3
    assert [child.record.idle_stop_seconds for child in children] == [999, None, None]
    for child in children:
        assert (child.record.parent_sandbox_id, sh(child, show)) == (box.id, "/etc 2 kept")

    clone = sdk.sandboxes.create(snapshot_id=snapshot.id, env={"B": "3"})
    assert sh(clone, show) == "/tmp secret 3 kept"
    assert box.set_session(env={}).record.env == {}
    box.restore(snapshot)
    assert (box.record.cwd, box.record.env) == ("/tmp", {"A": "secret"})


def test_restore_takes_only_the_sandboxs_own_snapshots(sdk, sdk_box):
    own = sdk_box.snapshot("own")
    other = sdk_box.fork()
    foreign = sdk.snapshots.create(other.id, "foreign")
    assert sdk.snapshots.list() == [foreign, own]
    assert sdk.snapshots.list(sdk_box.id) == sdk_box.snapshots() == [own]

    for box in sdk_box, other:
        sh(box, "touch later")
    for reference in foreign, foreign.id:
        with fails_with("wrong_sandbox"):
            sdk_box.restore(reference)
    for unknown in "snp_aaaaaaaaaaaaaaaa", "own", "", ".", "..", f"../snapshots/{own.id}", "?":
        with fails_with("not_found", 404):
            sdk_box.restore(unknown)
    assert sdk_box.files.exists("later") and other.files.exists("later")

    assert not sdk_box.restore(own.id).files.exists("later")
    restored = sdk.snapshots.restore(foreign.id)
    assert (restored.snapshot, restored.sandbox.id) == (foreign, other.id)
    assert not other.files.exists("later")
    sdk.snapshots.delete(foreign.id)
    assert sdk.snapshots.list() == [own]


def test_odd_snapshot_names(sdk, sdk_box):
    sdk_box.stop()
    taken = [sdk_box.snapshot(name) for name in ODD_NAMES]
    assert [snapshot.name for snapshot in sdk_box.snapshots()] == ODD_NAMES[::-1]
    for snapshot in taken:
        with fails_with("name_taken", 409):
            sdk_box.snapshot(snapshot.name)
        assert sdk_box.restore(snapshot.id).record.head_snapshot_id == snapshot.id
        sdk.snapshots.delete(snapshot.id)
    with fails_with("invalid_request", 400):
        sdk_box.snapshot("")
    assert sdk_box.snapshots() == []


def test_an_attempt_keeps_success_and_undoes_failure(sdk_box):
    def fail(box):
        sh(box, "rm good; touch bad")
        raise LookupError("no luck")

    assert sdk_box.attempt(lambda box: sh(box, "touch good; echo done")) == "done"
    with pytest.raises(LookupError, match="no luck"):
        sdk_box.attempt(fail)
    assert sdk_box.files.list() == ["good"]

    with sdk_box.attempt() as snapshot:
        assert sdk_box.snapshots() == [snapshot]
        sh(sdk_box, "touch also")
    with pytest.raises(KeyboardInterrupt), sdk_box.attempt():
        sh(sdk_box, "rm good")
        raise KeyboardInterrupt
    assert sdk_box.files.list() == ["also", "good"]
    assert sdk_box.snapshots() == []


def test_an_attempt_names_the_snapshot_that_it_leaves(relayed_box, sdk_relay):
    sdk_relay.spoil("/restore", answer=http_reply(500))
    with fails_with("rollback_failed") as caught:
        relayed_box.attempt(lambda box: sh(box, "touch bad; exit 1"))
    (kept,) = relayed_box.snapshots()
    assert caught.value.snapshot == kept and kept.id in str(caught.value)
    assert caught.value.__cause__.code == "command_failed"
    assert not relayed_box.restore(kept).files.exists("bad")

    sdk_relay.spoil("DELETE", answer=http_reply(500))
    with fails_with("cleanup_failed", match="succeeded") as caught:
        relayed_box.attempt(lambda box: sh(box, "touch good"))
    assert relayed_box.snapshots() == [caught.value.snapshot, kept]
    assert relayed_box.files.exists("good")


def test_a_cancelled_attempt_rolls_back(daemon, box):
    async def scenario():
        async with cairn.AsyncCairn(api_key=daemon.api.key, base_url=daemon.api.url) as client:
            sandbox = await client.sandboxes.get(box.id)
            task = asyncio.create_task(sandbox.attempt(lambda it: it.exec("touch bad; sleep 600")))
            while not await sandbox.files.exists("bad"):
                assert not task.done()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert await sandbox.files.list() == await sandbox.snapshots() == []

    asyncio.run(scenario())


def test_the_blocking_client_works_inside_an_event_loop_but_refuses_async_work(daemon, box):
    async def chunks():
        yield b"lost"

    async def scenario():
        with cairn.Cairn(api_key=daemon.api.key, base_url=daemon.api.url) as client:
            sandbox = client.sandboxes.get(box.id)
            assert sandbox.spawn(["false"]).wait().exit_code == 1
            with pytest.raises(TypeError, match="AsyncCairn"):
                sandbox.attempt(lambda _: asyncio.sleep(0))
            with pytest.raises(TypeError, match="AsyncCairn"):
                sandbox.files.write("file", chunks())
            with pytest.raises(TypeError, match="AsyncCairn"):
                async with sandbox.attempt():
                    pass
            assert sandbox.files.list() == sandbox.snapshots() == []

    asyncio.run(scenario())


@pytest.mark.parametrize(
    "record, schemas",
    [
        (cairn.SandboxInfo, ["Sandbox", "Policy"]),
        (cairn.Snapshot, ["Snapshot", "Tags"]),
        (cairn.FileChange, ["Change"]),
        (cairn.FileVersion, ["Version"]),
        (cairn.Event, ["Event"]),
        (cairn.Usage, ["Usage"]),
        (cairn.Status, ["Status"]),
        (cairn.Identity, ["Whoami"]),
        (cairn.Image, ["Image"]),
        (cairn.Key, ["Key"]),
        (cairn.AuditEntry, ["AuditEntry"]),
        (cairn.Creator, ["Creator"]),
        (cairn.Entry, ["Entry"]),
        (cairn.Exit, ["Exit"]),
        (cairn.ExecResult, ["Exit", "ExecResult"]),
    ],
)
def test_records_have_the_fields_of_the_api(record, schemas):
    known = specification()["components"]["schemas"]
    documented = {name for schema in schemas for name in known[schema]["properties"]}
    decoded = {"name_base64", "path_base64", "target_base64"}
    assert {field.name for field in dataclasses.fields(record)} == documented - decoded
