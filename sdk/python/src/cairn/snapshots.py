"""Snapshots by id. A sandbox's own methods await the same coroutines."""

from .endpoint import route
from .operations import M, operation
from .records import Restored, Snapshot, decode
from .transport import Remote

# Inside the class, `list` is a method.
SnapshotList = list[Snapshot]


class Snapshots(Remote[M]):
    async def _list(self, sandbox_id: str | None = None) -> SnapshotList:
        """The workspace's snapshots, or one sandbox's, newest first."""
        reply = await self._transport.call("GET", "/v1/snapshots", query={"sandbox": sandbox_id})
        return [decode(Snapshot, record) for record in reply["snapshots"]]

    async def _create(self, sandbox_id: str, name: str | None = None) -> Snapshot:
        body = {"sandbox_id": sandbox_id, "name": name}
        return decode(Snapshot, await self._transport.call("POST", "/v1/snapshots", body))

    async def _get(self, snapshot_id: str) -> Snapshot:
        return decode(Snapshot, await self._transport.call("GET", route("snapshots", snapshot_id)))

    async def _restore(self, snapshot_id: str) -> Restored:
        """Rolls back whichever sandbox the snapshot belongs to."""
        path = route("snapshots", snapshot_id, "/restore")
        return decode(Restored, await self._transport.call("POST", path))

    async def _delete(self, snapshot_id: str) -> None:
        await self._transport.call("DELETE", route("snapshots", snapshot_id))

    list = operation(_list)
    create = operation(_create)
    get = operation(_get)
    restore = operation(_restore)
    delete = operation(_delete)
