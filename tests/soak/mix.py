"""Rounds of ordinary use. Each leaves as many sandboxes and snapshots as it found."""

import collections

from e2e import archives, machines
from e2e.test_attach import converse
from harness import Api, refused

KEPT_SNAPSHOTS = 4
CHEAP_CYCLES = 20

# Each makes two events, and two entries in the audit log.
CYCLES_TO_FILL_LOGS = 5500


class Mix:
    def __init__(self, daemon):
        self.daemon = daemon
        self.api = daemon.api
        self.calls = 0
        self.api.http.event_hooks["request"].append(self._count)

        self.box = self.api.create()
        self.holds = machines.fill(self.box)
        self.kept = collections.deque(self.box.snapshot() for _ in range(KEPT_SNAPSHOTS))
        self.stopped = self.box.fork()
        self.stopped.stop()

    def _count(self, request):
        self.calls += 1

    def _cycle_snapshots(self, count):
        for _ in range(count):
            self.api.delete_snapshot(self.stopped.snapshot())

    def fill_logs(self):
        """The events and the audit log grow up to limits that rounds alone would not reach."""
        self._cycle_snapshots(CYCLES_TO_FILL_LOGS)

    def run_round(self, number):
        self._go_forward_and_back(number)
        self._use_a_child(number)
        self._cycle_snapshots(CHEAP_CYCLES)
        self._read()
        self._be_refused()

    def _go_forward_and_back(self, number):
        """The sandbox's history gets ever longer, though only its end is kept."""
        self.holds = machines.change(self.box, 2 * number)
        self.kept.append(self.box.snapshot())
        self.api.delete_snapshot(self.kept.popleft())
        machines.change(self.box, 2 * number + 1, mib=1)
        self.box.restore(self.kept[-1])
        assert machines.contents(self.box) == self.holds

    def _use_a_child(self, number):
        child = [self.api.create, self.box.fork][number % 2]()
        file = {"path": "/workspace/note"}
        self.api.call("PUT", f"{child.path}/files", params=file, content=bytes(100_000))
        assert len(self.api.send("GET", f"{child.path}/files", params=file).content) == 100_000
        assert converse(child, b"ihello", b"e", argv="cat")["o"] == b"hello"

        match number % 5:
            case 0:
                child.stop()
                child.start()
            case 1:
                archives.put(child, archives.export(self.api, child.path))
            case 2:
                assert child.exec(argv=["sleep", "60"], timeout_ms=100)["timed_out"]
            case 3:
                old, query = f"/v1/snapshots/{self.kept[0]['id']}", {"to": self.kept[-1]["id"]}
                assert self.api.call("GET", f"{old}/diff", params=query)["files"]
                self.api.call("GET", f"{old}/files/list", params={"path": "/workspace"})
            case 4:
                assert self.api.call("POST", "/v1/host/verify")["ok"]
        child.delete()

    def _read(self):
        for path in ["status", "whoami", "sandboxes", "snapshots", "usage", "keys", "audit"]:
            self.api.call("GET", f"/v1/{path}")
        self.api.send("GET", "/metrics").raise_for_status()
        with self.api.http.stream("GET", "/v1/events") as events:
            self._cycle_snapshots(1)
            assert any("snapshot.deleted" in line for line in events.iter_lines())

    def _be_refused(self):
        with refused("name_taken"):
            self.box.snapshot(name=self.kept[0]["name"])
        with refused("invalid_state"):
            self.stopped.sh("true")
        with refused("bad_request"):
            self.api.call("POST", "/v1/snapshots", content=b"{")
        key = self.api.call("POST", "/v1/keys", {"scope": "read_only"})
        reader = Api(self.api.url, key["key"], checked=False)
        with reader.http:
            with refused("token_scope"):
                reader.create()
            self.api.call("DELETE", f"/v1/keys/{key['id']}")
            with refused("unauthorized"):
                reader.sandboxes()
