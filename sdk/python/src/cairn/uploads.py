"""Request bodies of any size, from memory, a file or an iterable."""

import contextlib
import io
import os
from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, cast

from .modes import Chunks

Data = str | bytes | bytearray | memoryview
Content = Data | IO[bytes] | Iterable[bytes] | AsyncIterable[bytes]

# Sending one large buffer would make httpx copy its remainder after every partial write.
CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class Upload:
    """It is `repeatable` if every call of `chunks` gives the same bytes."""

    chunks: Callable[[], Chunks]
    repeatable: bool


def split(data: Data) -> Iterator[bytes]:
    view = memoryview(data.encode() if isinstance(data, str) else data).cast("B")
    for start in range(0, len(view), CHUNK_BYTES):
        yield bytes(view[start : start + CHUNK_BYTES])


def _from_file(file: IO[bytes]) -> Upload:
    start = file.tell() if hasattr(file, "seekable") and file.seekable() else None

    def chunks() -> Iterator[bytes]:
        if start is not None:
            file.seek(start)
        while chunk := file.read(CHUNK_BYTES):
            yield chunk

    return Upload(chunks, repeatable=start is not None)


def upload_of(content: Content) -> Upload:
    if isinstance(content, (str, bytes, bytearray, memoryview)):
        return Upload(partial(split, content), repeatable=True)
    if isinstance(content, io.TextIOBase):
        raise TypeError("open the file in binary mode")
    if hasattr(content, "read") and not isinstance(content, AsyncIterable):
        return _from_file(cast(IO[bytes], content))
    if isinstance(content, (Iterable, AsyncIterable)):
        chunks = cast(Chunks, content)
        return Upload(lambda: chunks, repeatable=False)
    raise TypeError(f"cannot send a {type(content).__name__}: give bytes, a file or chunks")


@contextlib.contextmanager
def open_upload(source: Content | os.PathLike[str]) -> Iterator[Upload]:
    """As `upload_of`, but a string is a local file's path."""
    if isinstance(source, (str, os.PathLike)):
        with open(source, "rb") as file:
            yield _from_file(file)
    else:
        yield upload_of(source)
