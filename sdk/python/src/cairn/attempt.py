"""Work that is undone if it raises."""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from .errors import AttemptError, CairnError, ignoring_not_found
from .modes import Async, Blocking
from .operations import M, Resource, require_mode
from .records import Snapshot
from .snapshots import Snapshots


class Attempt(Resource[M]):
    """For `with`, or `async with`. Entering gives the snapshot that a failure rolls back to."""

    _snapshot: Snapshot

    def __init__(
        self,
        snapshots: Snapshots[M],
        sandbox_id: str,
        restore: Callable[[Snapshot], Awaitable[object]],
    ) -> None:
        super().__init__(snapshots._mode)
        self._snapshots = snapshots
        self._sandbox_id = sandbox_id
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
        name = f"attempt-{secrets.token_hex(4)}"
        self._snapshot = await self._snapshots._create(self._sandbox_id, name)

    async def _finish(self, failure: BaseException | None) -> None:
        code, what = "rollback_failed", "the rollback failed"
        try:
            if failure is not None:
                await self._restore(self._snapshot)
            outcome = "succeeded" if failure is None else "was rolled back"
            code, what = "cleanup_failed", f"the attempt {outcome}, but its clean-up failed"
            with ignoring_not_found():
                await self._snapshots._delete(self._snapshot.id)
        except CairnError as error:
            raise AttemptError(code, self._snapshot, what, error) from failure
