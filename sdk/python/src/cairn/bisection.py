"""The search for the first snapshot in which a command fails."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from .endpoint import Fields
from .errors import CairnError
from .records import ExecResult, Network, Snapshot

# As for `git bisect run`.
EXIT_UNTESTABLE = 125

# Should this program be killed outright, its fork at least gives its memory back.
ABANDONED_AFTER_S = 300


@dataclass(frozen=True)
class BisectStep:
    snapshot: Snapshot
    result: ExecResult


@dataclass(frozen=True, kw_only=True)
class Bisection:
    """`first_bad` is None if no snapshot that can be tested fails, and `last_good` if none passes.

    `untested` are those between the two that are damaged, were deleted meanwhile or gave exit code
    125. Any of them may be the first bad one.
    """

    first_bad: Snapshot | None
    last_good: Snapshot | None
    untested: Sequence[Snapshot]
    steps: Sequence[BisectStep]


def fork_body(snapshot: Snapshot, network: Network | None) -> Fields:
    """What an inherited schedule takes of the fork must not outlive it in the bucket."""
    policy = {"auto_push": False, "idle_stop_seconds": ABANDONED_AFTER_S}
    return {"snapshot_id": snapshot.id, "name": "bisect", "network": network, **policy}


def lineage(snapshots: Sequence[Snapshot], good: str | None, bad: str | None) -> list[Snapshot]:
    """From `good`, or the root, to `bad`. Other branches say nothing of it."""
    if not bad:
        raise CairnError(409, "invalid_state", "the sandbox has no snapshot to bisect")
    by_id = {snapshot.id: snapshot for snapshot in snapshots}
    if bad not in by_id:
        raise CairnError(404, "not_found", f"the sandbox has no snapshot {bad}")

    line = [by_id[bad]]
    while line[-1].id != good and (parent := by_id.get(line[-1].parent_id or "")):
        line.append(parent)
    if good not in (None, line[-1].id):
        raise CairnError(0, "invalid_request", f"snapshot {good} is no ancestor of {bad}")
    return line[::-1]


async def search(
    suspects: Sequence[Snapshot],
    run: Callable[[Snapshot], Awaitable[ExecResult | None]],
    on_step: Callable[[BisectStep], object] | None,
) -> Bisection:
    """`run` gives None for a snapshot that is gone."""
    first_bad: Snapshot | None = None
    last_good = None
    untested = {snapshot.id for snapshot in suspects if snapshot.damage}
    steps = []
    while testable := [snapshot for snapshot in suspects if snapshot.id not in untested]:
        snapshot = testable[len(testable) // 2 if first_bad else -1]
        if result := await run(snapshot):
            steps.append(BisectStep(snapshot, result))
            if on_step:
                on_step(steps[-1])
        if not result or result.exit_code == EXIT_UNTESTABLE:
            untested.add(snapshot.id)
        elif result.exit_code == 0:
            last_good, suspects = snapshot, suspects[suspects.index(snapshot) + 1 :]
        else:
            first_bad, suspects = snapshot, suspects[: suspects.index(snapshot)]
    return Bisection(first_bad=first_bad, last_good=last_good, untested=suspects, steps=steps)
