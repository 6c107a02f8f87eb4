"""Writes a download to a local file, whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import IO

from .errors import CairnError
from .operations import M
from .transport import Transport

LocalPath = str | os.PathLike[str]


@contextlib.contextmanager
def _replacing(path: LocalPath) -> Iterator[IO[bytes]]:
    """Gives a file that only its owner can read, which gets the name if the block succeeds."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise CairnError(0, "invalid_request", f"{os.fspath(path)!r} is not a regular file")
    target = os.path.realpath(path)
    descriptor, part = tempfile.mkstemp(".part", ".cairn-", os.path.dirname(target))
    try:
        with open(descriptor, "wb") as file:
            yield file
        os.replace(part, target)
    except BaseException:
        os.unlink(part)
        raise


async def save_download(transport: Transport[M], source: str, path: LocalPath) -> int:
    with _replacing(path) as file:
        download = await transport.download(source, {})
        try:
            while (chunk := await download._read()) is not None:
                await transport.mode.offload(partial(file.write, chunk))
        finally:
            await download._close()
        file.flush()
        await transport.mode.offload(partial(os.fsync, file))
        return file.tell()
