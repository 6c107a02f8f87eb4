"""Random operations on guests that keep writing, checked against what each must hold."""

import collections
import dataclasses
import random

from e2e import machines

MAX_SANDBOXES = 3
MAX_SNAPSHOTS = 8

CHURNED = ["/dev/shm/churned", "/workspace/churned"]

# What the churners have written is unknown, but each page vouches for itself. They stand still
# while it is read, so that no page is seen half written.
CHECK_CHURNED = f"""
kill -STOP $CHURNERS
for pid in $CHURNERS; do until grep -q 'State:.T' /proc/$pid/status; do sleep 0.01; done; done
sync {CHURNED[1]}; dd if={CHURNED[1]} iflag=nocache count=0 status=none
load check {CHURNED[0]}; load check {CHURNED[1]}
kill -CONT $CHURNERS
"""


@dataclasses.dataclass(eq=False)
class Sandbox:
    box: object
    holds: str
    running: bool = True
    snapshots: list = dataclasses.field(default_factory=list)  # of (record, what it holds)


class Model:
    def __init__(self, api, seed, mib):
        self.api = api
        self.random = random.Random(seed)
        self.done = collections.Counter()

        box = api.create()
        self.sandboxes = [Sandbox(box, machines.fill(box, mib))]
        self.churners = " ".join(self._churn(box, path, mib) for path in CHURNED)

    def _churn(self, box, path, mib):
        box.sh(f"load fill {path} {mib} 0")
        seed = self.random.randrange(1 << 30)
        return machines.in_background(box, f"exec nice -n 10 load churn {path} {seed}")

    def _choices(self, sandbox):
        """Each operation's weight, which is 0 where it does not apply."""
        has_snapshots = bool(sandbox.snapshots)
        has_room = len(self.sandboxes) < MAX_SANDBOXES
        return {
            self.snapshot: 8 * (len(sandbox.snapshots) < MAX_SNAPSHOTS),
            self.restore: 6 * has_snapshots,
            self.delete_snapshot: 3 * has_snapshots,
            self.stop: 2 * sandbox.running,
            self.start: 8 * (not sandbox.running),
            self.fork: 2 * has_room,
            self.create_from_snapshot: has_room * has_snapshots,
            self.delete: 2 * (len(self.sandboxes) > 1),
        }

    def step(self):
        """Changes a sandbox, does one operation on it, and gives that operation's name."""
        sandbox = self.random.choice(self.sandboxes)
        if sandbox.running and self.random.random() < 0.75:
            seed, mib = self.random.randrange(1 << 30), self.random.choice([1, 2, 4])
            self._check(sandbox)
            sandbox.holds = machines.change(sandbox.box, seed, mib)

        choices = self._choices(sandbox)
        [operation] = self.random.choices(list(choices), list(choices.values()))
        operation(sandbox)
        self.done[operation.__name__] += 1
        return operation.__name__

    def _check(self, sandbox):
        assert machines.contents(sandbox.box) == sandbox.holds

    def _check_resumed(self, sandbox):
        self._check(sandbox)
        sandbox.box.sh(CHECK_CHURNED, env=[f"CHURNERS={self.churners}"])

    def _adopt(self, box, holds):
        self.sandboxes.append(Sandbox(box, holds))
        self._check_resumed(self.sandboxes[-1])

    def snapshot(self, sandbox):
        sandbox.snapshots.append((sandbox.box.snapshot(), sandbox.holds))

    def restore(self, sandbox, snapshot=None):
        record, sandbox.holds = snapshot or self.random.choice(sandbox.snapshots)
        sandbox.box.restore(record)
        if sandbox.running:
            self._check_resumed(sandbox)

    def delete_snapshot(self, sandbox):
        record, _ = sandbox.snapshots.pop(self.random.randrange(len(sandbox.snapshots)))
        self.api.delete_snapshot(record)

    def stop(self, sandbox):
        sandbox.box.stop()
        sandbox.running = False

    def start(self, sandbox):
        sandbox.box.start()
        sandbox.running = True
        self._check_resumed(sandbox)

    def fork(self, sandbox):
        self._adopt(sandbox.box.fork(), sandbox.holds)

    def create_from_snapshot(self, sandbox):
        record, holds = self.random.choice(sandbox.snapshots)
        self._adopt(self.api.create(snapshot_id=record["id"]), holds)

    def delete(self, sandbox):
        sandbox.box.delete()
        self.sandboxes.remove(sandbox)

    def check_survivors(self):
        """Restores every snapshot that is left, and deletes each sandbox once it is checked."""
        for sandbox in list(self.sandboxes):
            if not sandbox.running:
                self.start(sandbox)
            self._check(sandbox)
            listed = [record["id"] for record in reversed(sandbox.box.snapshots())]
            assert listed == [record["id"] for record, _ in sandbox.snapshots]
            for snapshot in sandbox.snapshots:
                self.restore(sandbox, snapshot)
            machines.assert_filesystem_is_clean(sandbox.box)
            self.delete(sandbox)
