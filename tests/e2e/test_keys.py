"""Workspaces, members and keys, and the audit log of what they did."""

import json
import subprocess
import time
import uuid

import httpx
import pytest
from e2e.machines import refusal
from harness import BUILD, Api, Box, refused, wait_for
from harness.contract import specification

# What a route needs before it looks at an id.
QUERY = {"path": "/etc/hostname", "port": 1}
FIELDS = {"command": "true", "count": 1, "directory": "/tmp", "path": "/tmp", "name": "taken"}
HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def routes():
    table = json.loads(subprocess.check_output(BUILD / "tests/routes"))
    return [route for route in table if not route["public"]]


def in_new_workspace(api, **fields):
    return api.with_new_key(workspace=f"team-{uuid.uuid4()}", **fields)


def attempt(api, route, subject="none", **fields):
    body = {name: FIELDS[name] for name in route["fields"].split() if name in FIELDS} | fields
    path = route["path"].replace("{id}", subject)
    return refusal(api.call, route["method"], path, body or None, params=QUERY, headers=HEADERS)


def audit(api, **query):
    return api.call("GET", "/v1/audit", params=query)["entries"]


def test_the_route_table_and_the_specification_agree():
    table = json.loads(subprocess.check_output(BUILD / "tests/routes"))
    served = {(r["method"].lower(), r["path"]) for r in table if r["method"] != "OPTIONS"}
    documented = {
        (method, path)
        for path, operations in specification()["paths"].items()
        for method in operations.keys() - {"parameters"}
    }
    assert served == documented
    assert len({route["action"] for route in table}) == len(table)


def test_another_workspaces_ids_are_unknown_on_every_route(api, box, routes):
    snapshot = box.snapshot()
    template = {"name": "private", "snapshot_id": snapshot["id"]}
    image = api.call("POST", "/v1/images/commit", template)
    key = api.with_new_key().key_record
    ids = dict(sandboxes=box.id, snapshots=snapshot["id"], images=image["id"], keys=key["id"])
    fields = {"sandbox_id": box.id, "snapshot_id": snapshot["id"]}
    before = box.record()
    stranger = in_new_workspace(api)

    for route in routes:
        if route["method"] == "GET" and "{id}" not in route["path"] and route["action"] != "events":
            listed = stranger.send("GET", route["path"]).text
            assert not any(known in listed for known in ids.values()), route

    # A bucket's ids are no host's; test_bucket.py keeps them apart.
    walked = 0
    for route in [route for route in routes if not route["path"].startswith("/v1/bucket")]:
        errors = [
            attempt(stranger, route, **{field: fields[field]})
            for field in route["fields"].split()
            if field.endswith("_id")
        ]
        if "{id}" in route["path"]:
            errors.append(attempt(stranger, route, ids[route["path"].split("/")[2]]))
        for error in errors:
            assert error.status == 404 and "no such" in error.message, route
        walked += len(errors)
    assert walked > 30

    with refused("invalid_request", "does not exist"):
        stranger.create(image=image["id"])
    api.call("DELETE", f"/v1/images/{image['id']}")
    own = stranger.create()
    with refused("not_found"):
        stranger.call("GET", f"/v1/snapshots/{own.snapshot()['id']}/diff?to={snapshot['id']}")
    with refused("not_found"):
        Box(stranger, box.id).snapshots()
    with refused("not_found"):
        Box(api, own.id).record()
    own.delete()
    assert box.record() == before and box.snapshots() == [snapshot]


def test_each_scope_reaches_only_its_routes(api, routes):
    reader = api.with_new_key(scope="read_only", operator=True)
    agent = api.with_new_key(scope="sandboxes", operator=True)
    tenant = in_new_workspace(api)
    nobody = Api(api.url, "cairn_wrong")
    for route in routes:
        path = route["path"]
        shows_records = route["method"] == "GET" and path.endswith(
            ("{id}", "/whoami", "/sandboxes", "/snapshots", "/images", "/keys", "/audit",
             "/events", "/usage", "/metrics")
        )
        assert attempt(nobody, route).status in (401, 429), route
        if not shows_records and not path.startswith("/v1/console"):
            assert attempt(reader, route).code == "token_scope", route
        if not path.startswith(("/v1/sandboxes", "/v1/whoami", "/v1/console")):
            assert attempt(agent, route).code == "token_scope", route
        if path.endswith(("/load", "{id}/pull", "/recover")):
            assert "fleet" in attempt(tenant, route).message, route
        if path.startswith(("/v1/host", "/metrics")):
            assert attempt(tenant, route).code == "forbidden", route


def test_a_key_for_sandboxes_cannot_reach_snapshots_through_them(api, box):
    box.snapshot(pinned=True)
    agents = Box(api.with_new_key(scope="sandboxes"), box.id)
    rule = {"keep_last": 1}
    for fields in {"retention": rule}, {"snapshot_every_seconds": 1}, {"auto_push": True}:
        with refused("token_scope", *fields):
            agents.update(**fields)
    with refused("token_scope", "force"):
        agents.delete(force=True)
    assert agents.update(idle_stop_seconds=600)["idle_stop_seconds"] == 600


def test_a_read_only_key_sees_records_but_no_environment(api):
    box = api.create(env=["SECRET=hunter2"])
    reader = api.with_new_key(scope="read_only")
    assert Box(reader, box.id).record()["status"] == "running"
    assert "hunter2" not in json.dumps([reader.sandboxes(), Box(reader, box.id).record()])


def test_no_one_hands_out_more_than_they_have(api):
    owner = in_new_workspace(api, email="lead@example.com")
    member = owner.with_new_key(email="ci@example.com", name="nightly")
    assert [c.key_record["member"]["role"] for c in (owner, member)] == ["owner", "member"]
    assert member.call("GET", "/v1/whoami")["org"] == owner.call("GET", "/v1/whoami")["org"]

    for client, fields in [
        (owner, {"operator": True}),
        (owner, {"scope": "fleet"}),
        (owner, {"workspace": "default"}),
        (member, {"email": "lead@example.com"}),
        (member, {"role": "owner"}),
    ]:
        with refused("forbidden"):
            client.with_new_key(**fields)

    second = member.with_new_key(scope="read_only")
    listed = [len(c.call("GET", "/v1/keys")["keys"]) for c in (member, owner)]
    assert listed == [2, 3]
    with refused("not_found"):
        member.call("DELETE", f"/v1/keys/{owner.key_record['id']}")
    owner.call("DELETE", f"/v1/keys/{second.key_record['id']}")
    with refused("unauthorized"):
        second.sandboxes()

    operator = api.with_new_key(workspace=owner.key_record["workspace"]["name"], operator=True)
    with refused("forbidden"):
        owner.call("DELETE", f"/v1/keys/{operator.key_record['id']}")


@pytest.mark.parametrize("field, value", [
    ("scope", "root"), ("role", "king"), ("email", "nobody"), ("workspace", "A B"),
    ("name", "a\nb"), ("expires_at", "2001-01-01T00:00:00Z"), ("expires_at", "2999-01-01T00:00:00"),
])
def test_a_bad_field_is_named(api, field, value):
    with refused("invalid_request", field):
        api.with_new_key(**{field: value})


def read_events_until_cut(client, cut):
    with client.http.stream("GET", "/v1/events") as events:
        cut()
        with pytest.raises(httpx.TransportError):
            events.read()


def test_revoking_a_key_ends_its_streams_and_voids_its_tickets(api, box):
    client = api.with_new_key()
    ticket = client.call("POST", f"{box.path}/tickets")["ticket"]
    read_events_until_cut(client, lambda: api.call("DELETE", f"/v1/keys/{client.key_record['id']}"))
    with refused("unauthorized", "ticket"):
        api.call("GET", f"{box.path}/attach", params={"ticket": ticket}, headers=HEADERS)


def test_a_key_expires_with_its_streams_and_its_offspring(api):
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 4))
    client = api.with_new_key(expires_at=soon)
    assert client.with_new_key().key_record["expires_at"] == soon
    with refused("forbidden", "expires_at"):
        client.with_new_key(expires_at="2999-01-01T00:00:00Z")
    read_events_until_cut(client, lambda: None)
    with refused("unauthorized"):
        client.sandboxes()


def test_revoking_the_hosts_own_key_writes_a_new_one(start_daemon):
    daemon = start_daemon()
    old = daemon.api.key
    daemon.api.call("DELETE", f"/v1/keys/{daemon.api.call('GET', '/v1/whoami')['token_id']}")
    with refused("unauthorized"):
        daemon.api.sandboxes()
    renewed = Api(daemon.api.url, daemon.environment["CAIRN_API_KEY"])
    assert renewed.key != old and renewed.call("GET", "/v1/whoami")["operator"]


def test_no_key_or_environment_is_logged_and_no_key_is_stored(daemon, api):
    once = {"Idempotency-Key": str(uuid.uuid4())}
    key = api.call("POST", "/v1/keys", headers=once)["key"]
    with refused("invalid_state"):
        api.call("POST", "/v1/keys", headers=once)

    box = api.create(env=["SECRET=hunter3"])
    box.exec(command="echo $SECRET; exit 1", env=["OTHER=hunter3"])
    refusal(box.update, env=["hunter3"])
    refusal(api.call, "DELETE", f"/v1/keys/{key}")
    refusal(api.call, "POST", "/v1/snapshots", {"sandbox_id": key})

    logs = daemon.log.read_text() + json.dumps(audit(api)) + api.send("GET", "/metrics").text
    assert key not in logs and "hunter3" not in logs
    assert not any(key.encode() in path.read_bytes() for path in daemon.state.glob("db/cairn*"))


def test_the_audit_log_says_who_did_what(daemon, api):
    owner = in_new_workspace(api, email="lead@example.com")
    member = owner.with_new_key(email="ci@example.com", scope="sandboxes")
    box = member.create()
    box.sh("true")
    refusal(box.snapshot)
    snapshot = Box(owner, box.id).snapshot()
    owner.sandboxes()
    box.delete()

    entries = audit(owner)[::-1]
    assert [(e["email"], e["action"], e["target"], e["result"], e["outcome"]) for e in entries] == [
        ("lead@example.com", "key.create", None, member.key_record["id"], "ok"),
        ("ci@example.com", "sandbox.create", None, box.id, "ok"),
        ("ci@example.com", "sandbox.exec", box.id, None, "ok"),
        ("ci@example.com", "snapshot.create", None, None, "token_scope"),
        ("lead@example.com", "snapshot.create", box.id, snapshot["id"], "ok"),
        ("ci@example.com", "sandbox.delete", box.id, None, "ok"),
    ]
    assert (entries[1]["key_id"], entries[1]["address"]) == (member.key_record["id"], "127.0.0.1")
    assert len(audit(owner.with_new_key(email="ci@example.com", scope="read_only"))) == 4

    (line,) = [line for line in daemon.log.read_text().splitlines() if snapshot["id"] in line]
    logged = dict(field.split("=") for field in line.split()[1:])
    assert float(logged.pop("ms")) > 0
    assert logged == {
        "action": "snapshot.create", "outcome": "ok", "target": box.id, "result": snapshot["id"],
        "workspace": owner.key_record["workspace"]["id"], "key": owner.key_record["id"],
    }


def test_the_audit_log_is_bounded_and_shows_a_call_that_a_crash_cut_off(start_daemon):
    daemon = start_daemon(audit_log_limit=10)
    for _ in range(150):
        daemon.api.http.delete("/v1/keys/none")
    daemon.arm_fault(1, "kill")
    with pytest.raises(httpx.TransportError):
        daemon.api.with_new_key()
    wait_for(lambda: daemon.process.poll(), "the daemon to die")

    entries = audit(daemon.start().api)
    assert (entries[0]["action"], entries[0]["outcome"]) == ("key.create", None)
    assert 10 <= len(entries) < 10 + 64
    first = daemon.api.call("GET", "/v1/audit", params={"limit": 3})
    assert first["entries"] + audit(daemon.api, cursor=first["next_cursor"]) == entries
