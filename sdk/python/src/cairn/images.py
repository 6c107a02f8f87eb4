"""What sandboxes are made from."""

import os
from collections.abc import Sequence

from .endpoint import Fields, route
from .operations import M, operation
from .records import Image, decode, decode_all
from .transport import ENDLESS_MS, Remote
from .uploads import Content, Upload, open_upload

# Inside the class, `list` is a method.
ImageList = list[Image]


class Images(Remote[M]):
    @operation
    async def list(self) -> ImageList:
        """The default image and the workspace's own, oldest first."""
        reply = await self._transport.call("GET", "/v1/images")
        return decode_all(Image, reply["images"])

    @operation
    async def get(self, name_or_id: str) -> Image:
        return decode(Image, await self._transport.call("GET", route("images", name_or_id)))

    @operation
    async def import_archive(self, name: str, archive: Content | os.PathLike[str]) -> Image:
        """Takes an OCI or Docker archive, in constant memory. A string is a local file's path."""
        with open_upload(archive) as upload:
            return await self._add("PUT", "archive", upload, name=name)

    @operation
    async def pull(
        self, name: str, reference: str, *, username: str | None = None, password: str | None = None
    ) -> Image:
        """Fetches [HOST[:PORT]/]PATH[:TAG][@DIGEST]. The daemon does not keep the password."""
        body = {"name": name, "reference": reference, "username": username, "password": password}
        return await self._add("POST", "pull", body)

    @operation
    async def build(self, name: str, packages: Sequence[str]) -> Image:
        """Makes the default image with more Debian packages."""
        return await self._add("POST", "build", {"name": name, "packages": packages})

    @operation
    async def commit(self, name: str, snapshot_id: str) -> Image:
        """Makes a snapshot a template, running processes included, that outlives its sandbox."""
        return await self._add("POST", "commit", {"name": name, "snapshot_id": snapshot_id})

    @operation
    async def delete(self, name_or_id: str) -> None:
        """Its sandboxes and their snapshots are unharmed."""
        await self._transport.call("DELETE", route("images", name_or_id))

    async def _add(self, method: str, way: str, body: Fields | Upload, **query: str) -> Image:
        reply = await self._transport.call(method, f"/v1/images/{way}", body, query, ENDLESS_MS)
        return decode(Image, reply)
