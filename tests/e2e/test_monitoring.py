"""The event stream and the metrics."""

import contextlib
import json
import re
import sqlite3
import subprocess

from harness import refused
from harness.contract import check_schema


@contextlib.contextmanager
def listening(api, after=None):
    """Gives the events, each with its id."""

    def read(lines):
        fields = {}
        for line in map(str.strip, lines):
            if line:
                fields.update([line.split(": ", 1)])
            elif "data" in fields:
                event = json.loads(fields.pop("data"))
                check_schema(event, "Event")
                assert event["type"] == fields["event"]
                yield {**event, "id": fields["id"]}

    headers = {} if after is None else {"Last-Event-ID": after}
    with api.http.stream("GET", "/v1/events", headers=headers, timeout=60) as reply:
        assert reply.headers["content-type"] == "text/event-stream"
        yield read(reply.iter_lines())


def take(events, count):
    return [next(events) for _ in range(count)]


def test_events_follow_each_change_of_the_workspace_and_resume(start_daemon):
    daemon = start_daemon()
    api = daemon.api
    stranger = api.with_new_key(workspace="stranger")
    with listening(api) as events, listening(stranger) as foreign:
        box = api.create()
        snapshot = box.snapshot()
        box.restore(snapshot)
        api.call("PATCH", f"/v1/snapshots/{snapshot['id']}", {"pinned": True})
        daemon.kill_vms(program="qemu-system")
        seen = take(events, 7)
        assert [(e["type"], e.get("status", e.get("snapshot_id"))) for e in seen] == [
            ("sandbox.status", "running"),
            ("snapshot.created", snapshot["id"]),
            ("sandbox.updated", "running"),
            ("sandbox.status", "starting"),
            ("sandbox.status", "running"),
            ("snapshot.updated", snapshot["id"]),
            ("sandbox.status", "error"),
        ]
        own = stranger.create()
        assert next(foreign)["sandbox_id"] == own.id
        daemon.stop()
        assert list(events) == []

    daemon.start()
    box.delete(force=True)
    with listening(api, seen[4]["id"]) as events:
        assert take(events, 2) == seen[5:]
        assert [e["type"] for e in take(events, 2)] == ["sandbox.status", "snapshot.deleted"]

    with sqlite3.connect(daemon.state / "db/cairn.sqlite") as database:
        rows = [(own.id,)] * 10_000
        database.executemany("INSERT INTO events (type, sandbox_id) VALUES ('x', ?)", rows)
        assert database.execute("SELECT count(*) FROM events").fetchone() == (10_000,)
    database.close()
    for missed in seen[-1]["id"], "999999999":
        with listening(api, missed) as events:
            assert next(events)["type"] == "reset"
    with refused("invalid_request", "Last-Event-ID"):
        api.call("GET", "/v1/events", headers={"Last-Event-ID": "first"})


def test_metrics_pass_promtool_and_count_what_happened(api, box):
    scraper = api.with_new_key(scope="read_only", operator=True)

    def scrape():
        text = scraper.send("GET", "/metrics").text
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
        return {name: float(value) for name, value in re.findall(r"(?m)^([^#\s]+) (\S+)$", text)}

    before = scrape()
    pause_ms = box.snapshot(name="one")["pause_ms"]
    with refused("name_taken"):
        box.snapshot(name="one")
    after = scrape()
    grown = {name: value - before.get(name, 0) for name, value in after.items()}

    creating = 'action="snapshot.create"'
    assert grown[f'cairn_operations_total{{{creating},outcome="ok"}}'] == 1
    assert grown[f'cairn_operations_total{{{creating},outcome="name_taken"}}'] == 1
    assert grown[f'cairn_operation_duration_seconds_bucket{{{creating},le="+Inf"}}'] == 2
    assert round(grown["cairn_snapshot_pause_seconds_sum"] * 1000, 3) == pause_ms
    assert grown["cairn_snapshots"] == after['cairn_sandboxes{status="running"}'] == 1
    assert after["cairn_guest_memory_bytes"] > 0
