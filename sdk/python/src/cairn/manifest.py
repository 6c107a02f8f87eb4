"""Finds the manifest of a portable archive, with no daemon."""

import gzip
import io
import json
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import IO, Any, Self, cast

from .errors import CairnError
from .uploads import CHUNK_BYTES, upload_of

Manifest = dict[str, Any]

# With a leading slash, it would be one of the box's own files.
NAME = PurePosixPath("lifo-snapshot.json")
MAX_HELD_BYTES = 8 * 1024 * 1024
GZIP_FIRST_BYTE = b"\x1f"

_DAMAGE = (
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    # What tarfile lets through: a chain of long names, a bad pax number, a cut sparse header.
    RecursionError,
    ValueError,
    IndexError,
)


class _ChunkFile(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks: Iterator[bytes] = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


class _Bounded:
    """Seeks only forwards, and limits a read: tarfile takes in a header of any size whole."""

    def __init__(self, source: io.BufferedIOBase) -> None:
        self._source = source
        self._position = 0

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_HELD_BYTES:
            raise CairnError(0, "too_large", "the archive has a manifest or a header over 8 MiB")
        data = self._source.read(size)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        while self._position != position:
            if position < self._position or not self.read(
                min(position - self._position, CHUNK_BYTES)
            ):
                raise tarfile.ReadError("an entry's size is wrong")


class _CheckedHeader(tarfile.TarInfo):
    """By itself, tarfile takes any bad header but the first for the archive's end."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        try:
            return super().frombuf(buf, encoding, errors)
        except tarfile.HeaderError as error:
            if any(buf):
                raise tarfile.ReadError(error) from error
            raise


def _find(chunks: Iterable[bytes]) -> bytes | None:
    raw = io.BufferedReader(_ChunkFile(chunks))
    source = _Bounded(gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP_FIRST_BYTE) else raw)
    with tarfile.TarFile(fileobj=cast(IO[bytes], source), tarinfo=_CheckedHeader) as tar:
        while entry := tar.next():
            if entry.isfile() and PurePosixPath(entry.name) == NAME:
                text = source.read(entry.size)
                if len(text) < entry.size:
                    raise EOFError("the manifest is cut short")
                return text
            # tarfile remembers every entry.
            cast(Any, tar).members.clear()
    return None


def read_snapshot_metadata(archive: bytes | IO[bytes] | Iterable[bytes]) -> Manifest | None:
    """Gives None if there is no manifest, or it is no JSON object. Stops reading once it knows.

    It blocks, so async programs call it through `asyncio.to_thread`.
    """
    try:
        text = _find(cast(Iterable[bytes], upload_of(archive).chunks()))
    except _DAMAGE as error:
        message = f"the archive is damaged or no tar: {error}"
        raise CairnError(0, "invalid_request", message) from error
    try:
        manifest = json.loads((text or b"").decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return manifest if isinstance(manifest, dict) else None
