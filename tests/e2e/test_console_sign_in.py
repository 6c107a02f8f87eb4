"""What the daemon does for the console: its files, its tokens, and downloads by ticket."""

import contextlib
import io
import sqlite3
import tarfile

import httpx
import pytest
from harness import Api, refused

SESSION = "/v1/console/session"
UNKEYED = {"Authorization": ""}


def link(api):
    return api.call("POST", "/v1/console/tickets")


def redeem(api, ticket):
    return api.call("POST", SESSION, params={"ticket": ticket}, headers=UNKEYED)


def sign_in(api):
    return Api(api.url, redeem(api, link(api)["ticket"])["token"])


@contextlib.contextmanager
def cut_off_afterwards(client):
    """Holds an event stream, which the block must end."""
    with httpx.Client(headers=client.http.headers, timeout=60, trust_env=False) as http:
        with http.stream("GET", f"{client.url}/v1/events") as stream:
            assert stream.status_code == 200
            yield
            with pytest.raises(httpx.RemoteProtocolError):
                for count, _ in enumerate(stream.iter_raw()):
                    assert count < 3, "the stream goes on"


def test_the_page_is_public_and_may_load_only_its_own_files(api):
    for path in "/", "/console":
        moved = api.send("GET", path, headers=UNKEYED)
        assert moved.next_request.url.path == "/console/"

    for name in "", "console.js", "console.css", "console.svg":
        reply = api.send("GET", f"/console/{name}", headers=UNKEYED)
        policy = dict(
            rule.split(" ", 1) for rule in reply.headers["content-security-policy"].split("; ")
        )
        assert reply.status_code == 200 and reply.content
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'"}


@pytest.mark.parametrize("name", ["cairnd", "console.d", "..%2Fmeson.build"])
def test_nothing_else_beside_the_daemon_is_served(api, name):
    assert api.send("GET", f"/console/{name}").status_code == 404


def test_a_link_has_no_key_and_signs_in_once(api):
    made = link(api)
    assert made["path"] == f"/console/#ticket={made['ticket']}"
    with refused("unauthorized"):
        Api(api.url, made["ticket"]).sandboxes()

    assert Api(api.url, redeem(api, made["ticket"])["token"]).sandboxes() == []
    with refused("unauthorized", "spent"):
        redeem(api, made["ticket"])
    assert api.call("GET", "/v1/audit")["entries"][0]["action"] == "console.sign_in"


def test_a_token_is_no_operator_and_gets_no_other_credential(api):
    key, console = api.call("GET", "/v1/whoami"), sign_in(api)
    assert key["operator"]
    assert console.call("GET", "/v1/whoami") == {**key, "operator": False}
    for method, path in [
        ("GET", "/metrics"),
        ("POST", "/v1/keys"),
        ("DELETE", f"/v1/keys/{key['token_id']}"),
        ("POST", "/v1/console/tickets"),
        ("POST", SESSION),
    ]:
        with refused("forbidden"):
            console.call(method, path)


def test_a_token_has_its_keys_scope(api):
    with refused("token_scope"):
        sign_in(api.with_new_key(scope="read_only")).create()
    with refused("token_scope"):
        link(api.with_new_key(scope="sandboxes"))


def test_revoking_a_key_ends_its_tokens_links_and_streams(api):
    holder = api.with_new_key()
    console, unused = sign_in(holder), link(holder)
    with cut_off_afterwards(console):
        api.call("DELETE", f"/v1/keys/{holder.key_record['id']}")
    with refused("unauthorized"):
        Api(api.url, console.key).sandboxes()
    with refused("unauthorized"):
        redeem(api, unused["ticket"])


def test_signing_out_ends_that_token_alone(api):
    console, other = sign_in(api), sign_in(api)
    with cut_off_afterwards(console):
        console.call("DELETE", SESSION)
    with refused("unauthorized"):
        console.sandboxes()
    assert other.sandboxes() == []
    with refused("invalid_request", "revoked"):
        api.call("DELETE", SESSION)


def test_a_keys_oldest_tokens_make_room(api):
    holder = api.with_new_key()
    tokens = [holder.call("POST", SESSION)["token"] for _ in range(33)]
    assert Api(api.url, tokens[1]).sandboxes() == []
    with refused("unauthorized"):
        Api(api.url, tokens[0]).sandboxes()


def test_a_token_is_stored_as_a_hash_and_expires_no_later_than_its_key(daemon, api):
    (database,) = daemon.state.rglob("cairn.sqlite")
    lasting = api.call("POST", SESSION)
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as db:
        assert lasting["token"] not in "".join(db.iterdump())
        seconds, soon = db.execute(
            "SELECT unixepoch(?) - unixepoch(), strftime('%Y-%m-%dT%H:%M:%SZ', 'now', '+1 hour')",
            [lasting["expires_at"]],
        ).fetchone()
        assert round(seconds / 3600) == 12
        assert api.with_new_key(expires_at=soon).call("POST", SESSION)["expires_at"] == soon
        db.execute("UPDATE sign_ins SET expires_at = '2000-01-01T00:00:00Z'")
    with refused("unauthorized"):
        Api(api.url, lasting["token"]).sandboxes()


def test_a_ticket_downloads_once_from_what_it_was_made_for(api, box):
    box.sh("echo kept >note")
    snapshot = f"/v1/snapshots/{box.snapshot()['id']}"

    def ticket(owner, client=api):
        return client.call("POST", f"{owner}/tickets")["ticket"]

    def fetch(path, name):
        return api.send("GET", path, params={"path": "note", "ticket": name}, headers=UNKEYED)

    name = ticket(snapshot)
    assert fetch(f"{box.path}/archive", name).status_code == 401
    with tarfile.open(fileobj=io.BytesIO(fetch(f"{snapshot}/archive", name).content)) as archive:
        assert any(path.endswith("workspace/note") for path in archive.getnames())
    assert fetch(f"{snapshot}/archive", name).status_code == 401

    assert fetch(f"{box.path}/files", ticket(box.path)).content == b"kept\n"
    assert fetch(f"{box.path}/files", link(api)["ticket"]).status_code == 401
    with refused("unauthorized"):
        redeem(api, ticket(box.path))

    console = sign_in(api)
    name = ticket(box.path, console)
    console.call("DELETE", SESSION)
    assert fetch(f"{box.path}/files", name).status_code == 401
