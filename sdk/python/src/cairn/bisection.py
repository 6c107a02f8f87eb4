"""The search for the first snapshot in which a command fails."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from .errors import CairnError
from .records import ExecResult, Snapshot

# As for `git bisect run`.
EXIT_UNTESTABLE = 125


@dataclass(frozen=True)
class BisectStep:
    snapshot: Snapshot
    result: ExecResult


@dataclass(frozen=True, kw_only=True)
class Bisection:
    """`first_bad` is None if the last snapshot passes, and `last_good` if even the first fails.

    `untested` are those between the two that are damaged or gave exit code 125. Any of them may be
    the first bad one.
    """

    first_bad: Snapshot | None
    last_good: Snapshot | None
    untested: Sequence[Snapshot]
    steps: Sequence[BisectStep]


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
    run: Callable[[Snapshot], Awaitable[ExecResult]],
    on_step: Callable[[BisectStep], object] | None,
) -> Bisection:
    first_bad: Snapshot | None = None
    last_good = None
    untested = {snapshot.id for snapshot in suspects if snapshot.damage}
    steps = []
    while testable := [snapshot for snapshot in suspects if snapshot.id not in untested]:
        snapshot = testable[len(testable) // 2 if first_bad else -1]
        steps.append(step := BisectStep(snapshot, await run(snapshot)))
        if on_step:
            on_step(step)
        if step.result.exit_code == EXIT_UNTESTABLE:
            untested.add(snapshot.id)
        elif step.result.exit_code == 0:
            last_good, suspects = snapshot, suspects[suspects.index(snapshot) + 1 :]
        else:
            first_bad, suspects = snapshot, suspects[: suspects.index(snapshot)]
    return Bisection(first_bad=first_bad, last_good=last_good, untested=suspects, steps=steps)
