"""Tags, policies, events, keys and images through the Python SDK."""

import asyncio
import io
from datetime import datetime, timedelta, timezone
from itertools import islice

import cairn
import pytest
from e2e.containers import Container, file, tar
from harness.api import SMALL
from harness.faulty_proxy import http_reply
from test_python_sdk_support import MIB, fails_with

pytest_plugins = ["test_python_sdk_support"]


def next_created(events):
    return next(event for event in events if event.type == "snapshot.created").snapshot_id


def test_tags_and_policy_change_field_by_field(sdk):
    rule = cairn.Retention(keep_last=5)
    box = sdk.sandboxes.create(retention=rule, idle_stop_seconds=600, **SMALL)
    assert box.record.retention == rule
    record = box.set_policy(retention=None).record
    assert (record.retention, record.idle_stop_seconds) == (None, 600)

    expiry = datetime(2999, 1, 1, 2, tzinfo=timezone(timedelta(hours=2)))
    tagged = box.snapshot(labels={"step": "a=b&c"}, expires_at=expiry)
    box.snapshot(labels={"step": "other"})
    assert {*box.snapshots(labels=tagged.labels)} == {tagged}

    pinned = sdk.snapshots.update(tagged.id, pinned=True, labels=None)
    assert (pinned.pinned, pinned.labels, pinned.expires_at) == (True, {}, "2999-01-01T00:00:00Z")
    (holding,) = sdk.usage().sandboxes
    assert tagged.id in [snapshot.id for snapshot in holding.snapshots]
    with fails_with("invalid_state", 409, "pinned"):
        box.delete()
    assert box.delete(force=True).status == "deleted"


def test_a_rule_spares_an_attempts_snapshot_or_else_the_attempt_is_refused(sdk_box):
    sdk_box.stop().set_policy(retention=cairn.Retention(keep_last=1, include_named=True))
    with pytest.raises(LookupError), sdk_box.attempt():
        sdk_box.snapshot()
        sdk_box.snapshot("last")
        raise LookupError
    assert [snapshot.name for snapshot in sdk_box.snapshots()] == ["last"]

    ruthless = cairn.Retention(keep_last=1, include_named=True, include_pinned=True)
    with fails_with("unsafe_retention"), sdk_box.set_policy(retention=ruthless).attempt():
        pytest.fail("the work ran")


def test_events_survive_a_dropped_connection(connect_sdk, sdk_relay, sdk, sdk_box):
    # The reply's head and first message pass, and the first event is cut.
    sdk_relay.spoil("/events", cut_reply=300)
    sdk_relay.spoil("/events", answer=http_reply(502))
    with connect_sdk(base_url=sdk_relay.url).events() as events:
        taken = [sdk_box.snapshot().id for _ in range(3)]
        assert [next_created(events), next_created(events)] == taken[:2]
    assert len(sdk_relay.requests) == 3 and events.read() is None

    with sdk.events(after=events.last_event_id) as later:
        assert next_created(later) == taken[2]


def test_a_revoked_key_ends_its_events_and_is_in_the_audit_log(connect_sdk, sdk):
    key = sdk.keys.create(name="watcher", scope="read_only")
    assert key.key not in repr(key) and key.id in [listed.id for listed in sdk.keys.list()]
    with connect_sdk(api_key=key.key).events() as events:
        sdk.keys.revoke(key.id)
        revoked, created = islice(sdk.audit(page_size=1), 2)
        assert (revoked.target, created.result) == (key.id, key.id)
        with fails_with("unauthorized", 401):
            list(events)


def test_a_rate_limit_uses_up_no_try(connect_sdk, sdk_relay):
    sdk_relay.spoil(answer=http_reply(429, b"", "Retry-After: 1"))
    sdk_relay.spoil(answer=http_reply(503))
    assert connect_sdk(base_url=sdk_relay.url, retries=1).sandboxes.list() == []


def test_images(sdk, tmp_path):
    archive = tmp_path / "image.tar"
    archive.write_bytes(Container(tar(file("note")), Env=["A=b"]).oci_archive())
    image = sdk.images.import_archive("tiny", archive)
    assert (image.kind, image.env["A"]) == ("imported", "b")
    assert sdk.images.get("tiny") == image == sdk.images.list()[-1]

    for again in str(archive), io.BytesIO(b"x"), bytes(32 * MIB):
        with fails_with("name_taken", 409):
            sdk.images.import_archive("tiny", again)
    sdk.images.delete("tiny")
    with fails_with("not_found", 404):
        sdk.images.commit("tiny", "snp_aaaaaaaaaaaaaaaa")
    with fails_with("invalid_request", 400, "reference"):
        sdk.images.pull("tiny", "not a reference")
    with fails_with("invalid_request", 400, "packages"):
        sdk.images.build("tiny", ["not a package"])


def test_a_bisection_that_is_cancelled_while_it_forks_leaves_no_fork(daemon, box):
    async def scenario():
        async with cairn.AsyncCairn(api_key=daemon.api.key, base_url=daemon.api.url) as client:
            sandbox = await client.sandboxes.get(box.id)
            await sandbox.snapshot()
            async with await client.events() as events:
                task = asyncio.create_task(sandbox.bisect(["sleep", "600"]))
                while (await events.read()).sandbox_id == box.id:
                    pass
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert [left.id for left in await client.sandboxes.list()] == [box.id]

    asyncio.run(scenario())
