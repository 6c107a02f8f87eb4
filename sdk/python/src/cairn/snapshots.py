"""Snapshots by id. A sandbox's own methods await the same coroutines."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

from .archives import Metadata, export_query
from .endpoint import Time, Unchanged, changes, encode_pairs, route
from .files import Path, SnapshotFiles
from .operations import M, Stream, operation
from .pages import open_pages
from .records import FileChange, ProcessChanges, Pushed, Restored, Snapshot, decode, decode_all
from .saving import LocalPath, save_download
from .transport import ENDLESS_MS, Remote

# Inside the class, `list` is a method.
SnapshotList = list[Snapshot]

Labels = Mapping[str, str]


@dataclass(frozen=True)
class Diff(Generic[M]):
    """`files` gives each change once, by path. A loop over it may pause for up to 5 minutes."""

    files: Stream[M, FileChange]
    processes: ProcessChanges


def _file_route(snapshot_id: str, disk: bool) -> str:
    return route("snapshots", snapshot_id, "/disk" if disk else "/full")


class Snapshots(Remote[M]):
    async def _list(
        self, sandbox_id: str | None = None, *, labels: Labels | None = None
    ) -> SnapshotList:
        """The workspace's snapshots, or one sandbox's, newest first; those with all the labels."""
        query = {"sandbox": sandbox_id, "label": encode_pairs(labels)}
        reply = await self._transport.call("GET", "/v1/snapshots", query=query)
        return decode_all(Snapshot, reply["snapshots"])

    async def _create(
        self,
        sandbox_id: str,
        name: str | None = None,
        *,
        labels: Labels | None = None,
        pinned: bool = False,
        expires_at: Time | None = None,
    ) -> Snapshot:
        tags = {"labels": labels, "pinned": pinned, "expires_at": expires_at}
        body = dict(tags, sandbox_id=sandbox_id, name=name)
        return decode(Snapshot, await self._transport.call("POST", "/v1/snapshots", body))

    async def _get(self, snapshot_id: str) -> Snapshot:
        return decode(Snapshot, await self._transport.call("GET", route("snapshots", snapshot_id)))

    async def _restore(self, snapshot_id: str) -> Restored:
        """Rolls back whichever sandbox the snapshot belongs to."""
        path = route("snapshots", snapshot_id, "/restore")
        return decode(Restored, await self._transport.call("POST", path))

    async def _delete(self, snapshot_id: str, *, force: bool = False) -> None:
        """A pinned one needs `force`."""
        path = route("snapshots", snapshot_id)
        await self._transport.call("DELETE", path, query={"force": force or None})

    @operation
    async def update(
        self,
        snapshot_id: str,
        *,
        labels: Labels | None | Unchanged = ...,
        pinned: bool | Unchanged = ...,
        expires_at: Time | None | Unchanged = ...,
    ) -> Snapshot:
        """Replaces each field that is given. None clears the labels or the expiry."""
        body = changes(labels=labels, pinned=pinned, expires_at=expires_at)
        path = route("snapshots", snapshot_id)
        return decode(Snapshot, await self._transport.call("PATCH", path, body))

    @operation
    async def diff(
        self,
        snapshot_id: str,
        *,
        to: str | None = None,
        path: Path | None = None,
        patch: bool = False,
        page_size: int | None = None,
    ) -> Diff[M]:
        """What has changed since the snapshot, or from it to another; all, or under `path`."""
        query = {"to": to, "path": path and os.fspath(path), "patch": patch, "limit": page_size}
        source = route("snapshots", snapshot_id, "/diff")
        first, files = await open_pages(self._transport, source, query, "files", FileChange)
        return Diff(files, decode(ProcessChanges, first["processes"]))

    def files(self, snapshot_id: str) -> SnapshotFiles[M]:
        return SnapshotFiles(self._transport, route("snapshots", snapshot_id, "/files"))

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

    @operation
    async def save(self, snapshot_id: str, path: LocalPath, *, disk: bool = False) -> int:
        """Writes all of it, or its disk as a qcow2, to a local file. Gives the file's size.

        The file gets its name only when it is whole, and only its owner can read it.
        """
        return await save_download(self._transport, _file_route(snapshot_id, disk), path)

    @operation
    async def save_stream(self, snapshot_id: str, *, disk: bool = False) -> Stream[M, bytes]:
        """Gives that file's chunks. Close the stream if you leave before its end."""
        return await self._transport.download(_file_route(snapshot_id, disk), {})

    @operation
    async def push(self, snapshot_id: str, *, verify: bool = False) -> Pushed:
        """Sends the bucket what it lacks of the snapshot, and with `verify` what is damaged."""
        path = route("snapshots", snapshot_id, "/push")
        reply = await self._transport.call("POST", path, {"verify": verify}, extra_ms=ENDLESS_MS)
        return decode(Pushed, reply)

    list = operation(_list)
    create = operation(_create)
    get = operation(_get)
    restore = operation(_restore)
    delete = operation(_delete)
