"""Many clients at once on a few sandboxes. Any refusal is a failure, since none is due."""

import collections
import contextlib
import dataclasses
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import Api, ApiError, Box

PAGE = 1000


@dataclasses.dataclass
class Ledger:
    """What the clients were told of one sandbox's snapshots."""

    kept: set = dataclasses.field(default_factory=set)
    deleted: set = dataclasses.field(default_factory=set)


class Crowd:
    def __init__(self, api, sandboxes, snapshot_weight=40):
        """The other operations weigh 11 together."""
        self.api = api
        self.snapshot_weight = snapshot_weight
        self.ledgers = {api.create().id: Ledger() for _ in range(sandboxes)}
        self.lock = threading.Lock()
        self.ending = threading.Event()
        self.times = collections.defaultdict(list)

    def run(self, clients, snapshots, seed):
        """Returns once that many snapshots exist, and have been counted."""
        shares = [len(range(number, snapshots, clients)) for number in range(clients)]
        with ThreadPoolExecutor(clients) as pool:
            try:
                list(pool.map(self._run_client, shares, range(seed, seed + clients)))
            finally:
                self.ending.set()

        for sandbox_id, ledger in self.ledgers.items():
            box = Box(self.api, sandbox_id)
            assert sorted(record["id"] for record in box.snapshots()) == sorted(ledger.kept)
            assert box.sh("uname -n") == sandbox_id.replace("_", "-")
        listed = self._list_in_pages()
        assert len(listed) == len(set(listed)) == snapshots

    def _run_client(self, share, seed):
        client = Client(self, seed)
        try:
            while len(client.own) < share and not self.ending.is_set():
                client.step()
        except BaseException:
            self.ending.set()
            raise
        finally:
            client.api.http.close()

    def _list_in_pages(self):
        found, query = [], {"limit": PAGE}
        while query.get("cursor", "first"):
            reply = self.api.call("GET", "/v1/snapshots", params=query)
            found += [record["id"] for record in reply["snapshots"]]
            query["cursor"] = reply["next_cursor"]
        return found


class Client:
    """It works on all the sandboxes, but restores and deletes only its own snapshots."""

    def __init__(self, crowd, seed):
        self.crowd = crowd
        self.api = Api(crowd.api.url, crowd.api.key, checked=False)
        self.random = random.Random(seed)
        self.own = []

    def step(self):
        weights = {
            self.snapshot: self.crowd.snapshot_weight,
            self.list_snapshots: 2,
            self.list_sandboxes: 2,
            self.exec: 3,
            self.restore: 2 * bool(self.own),
            self.delete: 2 * bool(self.own),
        }
        [operation] = self.random.choices(list(weights), list(weights.values()))
        started = time.monotonic()
        operation()
        self.crowd.times[operation.__name__].append(time.monotonic() - started)

    def _any_box(self):
        return Box(self.api, self.random.choice(list(self.crowd.ledgers)))

    @contextlib.contextmanager
    def _ledger(self, sandbox_id):
        with self.crowd.lock:
            yield self.crowd.ledgers[sandbox_id]

    def snapshot(self):
        record = self._any_box().snapshot()
        self.own.append(record)
        with self._ledger(record["sandbox_id"]) as ledger:
            ledger.kept.add(record["id"])

    def list_snapshots(self):
        """It must have all that was there throughout, and nothing that had gone before."""
        box = self._any_box()
        with self._ledger(box.id) as ledger:
            kept, deleted = set(ledger.kept), set(ledger.deleted)
        listed = {record["id"] for record in box.snapshots()}
        with self._ledger(box.id) as ledger:
            assert kept & ledger.kept <= listed and deleted.isdisjoint(listed)

    def list_sandboxes(self):
        assert [record["id"] for record in self.api.sandboxes()] == list(self.crowd.ledgers)

    def exec(self):
        word = str(self.random.random())
        try:
            assert self._any_box().sh(f"echo {word}") == word
        except ApiError as error:
            # Another client's restore ends a command, and says so.
            if error.code != "invalid_state" or "restored" not in error.message:
                raise

    def restore(self):
        record = self.random.choice(self.own)
        restored = Box(self.api, record["sandbox_id"]).restore(record)["sandbox"]
        assert (restored["status"], restored["head_snapshot_id"]) == ("running", record["id"])

    def delete(self):
        record = self.own.pop(self.random.randrange(len(self.own)))
        with self._ledger(record["sandbox_id"]) as ledger:
            ledger.kept.remove(record["id"])
        self.api.delete_snapshot(record)
        with self._ledger(record["sandbox_id"]) as ledger:
            ledger.deleted.add(record["id"])
