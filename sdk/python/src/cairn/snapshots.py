"""Snapshots by id. A sandbox's own methods await the same coroutines."""

from collections.abc import Sequence

from .archives import Metadata, export_query
from .endpoint import route
from .operations import M, Stream, operation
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

    @operation
    async def export(
        self,
        snapshot_id: str,
        *,
        exclude: Sequence[str] = (),
        metadata: Metadata = True,
        whole_root: bool = False,
    ) -> bytes:
        """Gives the snapshot's files and session as a .tar.gz."""
        query = export_query(exclude, metadata, whole_root)
        return await self._transport.read(route("snapshots", snapshot_id, "/archive"), query)

    @operation
    async def export_stream(
        self,
        snapshot_id: str,
        *,
        exclude: Sequence[str] = (),
        metadata: Metadata = True,
        whole_root: bool = False,
    ) -> Stream[M, bytes]:
        """Exports in constant memory. Close the stream if you leave before its end."""
        query = export_query(exclude, metadata, whole_root)
        return await self._transport.download(route("snapshots", snapshot_id, "/archive"), query)

    list = operation(_list)
    create = operation(_create)
    get = operation(_get)
    restore = operation(_restore)
    delete = operation(_delete)
