"""Work that is undone if it raises."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from .errors import AttemptError, CairnError, ignoring_not_found
from .modes import Async, Blocking
from .operations import M, Resource, require_mode
from .records import SandboxInfo, Snapshot, decode
from .snapshots import Snapshots


def _needs_pin(sandbox: SandboxInfo) -> bool:
    """A name keeps a snapshot from most rules. A pin would also keep its sandbox from deletion."""
    rule = sandbox.retention
    if rule and rule.include_named and rule.include_pinned:
        why = f"the retention rule of {sandbox.id} includes named and pinned snapshots"
        raise CairnError(0, "unsafe_retention", f"{why}, so it could delete the attempt's")
    return bool(rule and rule.include_named)


class Attempt(Resource[M]):
    """For `with`, or `async with`. Entering gives the snapshot that a failure rolls back to."""

    _snapshot: Snapshot

    def __init__(
        self,
        snapshots: Snapshots[M],
        fetch_record: Callable[[], Awaitable[SandboxInfo]],
        restore: Callable[[Snapshot], Awaitable[object]],
    ) -> None:
        super().__init__(snapshots._mode)
        self._snapshots = snapshots
        self._fetch_record = fetch_record
        self._restore = restore

    def __enter__(self: "Attempt[Blocking]") -> Snapshot:
        require_mode(self, Blocking)
        self._mode.run(self._begin())
        return self._snapshot

    def __exit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        self._mode.run(self._finish(failure))

    async def __aenter__(self: "Attempt[Async]") -> Snapshot:
        require_mode(self, Async)
        await self._begin()
        return self._snapshot

    async def __aexit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        await self._finish(failure)

    async def _around(self, work: Callable[[], object]) -> Any:
        await self._begin()
        try:
            result = await self._mode.resolve(work())
        except BaseException as failure:
            await self._finish(failure)
            raise
        await self._finish(None)
        return result

    async def _begin(self) -> None:
        sandbox = await self._fetch_record()
        name = f"attempt-{secrets.token_hex(4)}"
        body = dict(sandbox_id=sandbox.id, name=name, pinned=_needs_pin(sandbox), auto_push=False)
        reply = await self._snapshots._transport.make_temporary("snapshots", body)
        self._snapshot = decode(Snapshot, reply)

    async def _finish(self, failure: BaseException | None) -> None:
        code, what = "rollback_failed", "the rollback failed"
        try:
            if failure is not None:
                await self._restore(self._snapshot)
            outcome = "succeeded" if failure is None else "was rolled back"
            code, what = "cleanup_failed", f"the attempt {outcome}, but its clean-up failed"
            with ignoring_not_found():
                await self._snapshots._delete(self._snapshot.id, force=self._snapshot.pinned)
        except CairnError as error:
            raise AttemptError(code, self._snapshot, what, error) from failure
