"""The files of sandboxes and of snapshots."""

import base64
import os
from pathlib import PurePosixPath
from typing import Any

from .errors import ignoring_not_found
from .operations import M, Stream, operation
from .records import Entry, RestoredPath, decode, decode_all
from .transport import Remote, Transport
from .uploads import Content, Upload, upload_of

Path = str | bytes | PurePosixPath

# Inside the class, `list` is a method.
Names = list[str]
Entries = list[Entry]


class ReadableFiles(Remote[M]):
    """A path is absolute, or relative to the session's directory."""

    def __init__(self, transport: Transport[M], route: str) -> None:
        super().__init__(transport)
        self._route = route

    @operation
    async def read(self, path: Path) -> bytes:
        return await self._read(path)

    @operation
    async def read_text(self, path: Path, encoding: str = "utf-8") -> str:
        return (await self._read(path)).decode(encoding)

    @operation
    async def read_stream(self, path: Path) -> Stream[M, bytes]:
        """Reads in constant memory. Close the stream if you leave before its end."""
        return await self._transport.download(self._route, {"path": os.fspath(path)})

    @operation
    async def list(self, path: Path = ".") -> Names:
        return [entry.name for entry in await self._entries(path)]

    @operation
    async def entries(self, path: Path = ".") -> Entries:
        return await self._entries(path)

    @operation
    async def stat(self, path: Path, *, follow: bool = False) -> Entry:
        return decode(Entry, await self._call("GET", "/stat", path, follow=follow))

    @operation
    async def exists(self, path: Path) -> bool:
        """Follows links, so a dangling one gives False."""
        with ignoring_not_found():
            await self._call("GET", "/stat", path, follow=True)
            return True
        return False

    async def _entries(self, path: Path) -> Entries:
        reply = await self._call("GET", "/list", path)
        return decode_all(Entry, reply["entries"])

    async def _read(self, path: Path) -> bytes:
        return await self._transport.read(self._route, {"path": os.fspath(path)})

    async def _call(
        self, method: str, action: str, path: Path, body: Upload | None = None, **options: object
    ) -> Any:
        query = dict(options, path=os.fspath(path))
        return await self._transport.call(method, self._route + action, body, query)


class Files(ReadableFiles[M]):
    """Those of a running sandbox."""

    @operation
    async def write(self, path: Path, content: Content, *, mode: int | None = None) -> Entry:
        """Replaces or creates a file in one step. Files and iterables stream in constant memory."""
        octal = None if mode is None else f"{mode:o}"
        return decode(Entry, await self._call("PUT", "", path, upload_of(content), mode=octal))

    @operation
    async def make_dir(self, path: Path) -> Entry:
        """Also makes missing parents. A directory that exists is fine."""
        return decode(Entry, await self._call("POST", "/directory", path))

    @operation
    async def remove(self, path: Path) -> None:
        """Removes a file, a link or a whole tree. A missing path is fine."""
        with ignoring_not_found():
            await self._call("DELETE", "", path, recursive=True)


class SnapshotFiles(ReadableFiles[M]):
    """Those of a snapshot. Reading them does not disturb its sandbox."""

    @operation
    async def restore(self, path: Path) -> RestoredPath:
        """Puts a file or a tree back into the running sandbox, removing what was added under it."""
        text = os.fspath(path)
        raw = text if isinstance(text, bytes) else text.encode(errors="surrogateescape")
        body = {"path_base64": base64.b64encode(raw).decode()}
        reply = await self._transport.call("POST", self._route + "/restore", body)
        return decode(RestoredPath, reply)
