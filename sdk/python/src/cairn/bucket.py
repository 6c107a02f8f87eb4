"""The workspace's snapshots in the bucket that hosts share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

from .arrival import Arrival, arrival_of
from .endpoint import route
from .operations import M, operation
from .records import BucketListing, BucketProblem, PushedSnapshot, decode_all
from .sandbox import Sandbox
from .transport import ENDLESS_MS, Remote

COLLECTION = "bucket/snapshots"


@dataclass(frozen=True)
class Recovery(Generic[M]):
    """`recovered` counts snapshots. `left` has those that did not come, and why."""

    sandboxes: Sequence[Sandbox[M]]
    recovered: int
    left: Sequence[BucketProblem]
    received_bytes: int


class Bucket(Remote[M]):
    @operation
    async def list(self, *, page_size: int = 1000) -> BucketListing:
        """What all hosts have pushed, newest first."""
        snapshots, unreadable, cursor = [], [], None
        while True:
            query = {"limit": page_size, "cursor": cursor}
            page = await self._transport.call("GET", f"/v1/{COLLECTION}", query=query)
            snapshots += decode_all(PushedSnapshot, page["snapshots"])
            unreadable += decode_all(BucketProblem, page["unreadable"])
            if not (cursor := page["next_cursor"]):
                break
        # Pages follow the order of ids.
        snapshots.sort(key=lambda snapshot: (snapshot.created_at, snapshot.sequence), reverse=True)
        return BucketListing(snapshots=snapshots, unreadable=unreadable)

    @operation
    async def pull(
        self,
        snapshot_id: str,
        *,
        name: str | None = None,
        start: bool | None = None,
        cold: bool | None = None,
        sandbox_id: str | None = None,
    ) -> Arrival[M]:
        """As `sandboxes.load`, for a snapshot in the bucket."""
        body = {"name": name, "start": start, "cold": cold, "sandbox_id": sandbox_id}
        path = route(COLLECTION, snapshot_id, "/pull")
        reply = await self._transport.call("POST", path, body, extra_ms=ENDLESS_MS)
        return arrival_of(self._transport, reply)

    @operation
    async def delete(self, snapshot_id: str) -> None:
        """Hosts keep their own copies."""
        await self._transport.call("DELETE", route(COLLECTION, snapshot_id))

    @operation
    async def recover(self, *, region: str | None = None) -> Recovery[M]:
        """Pulls all that this host lacks, or what one region pushed, into stopped sandboxes."""
        body = {"region": region}
        reply = await self._transport.call("POST", "/v1/bucket/recover", body, extra_ms=ENDLESS_MS)
        return Recovery(
            [Sandbox(self._transport, record) for record in reply["sandboxes"]],
            reply["recovered"],
            decode_all(BucketProblem, reply["left"]),
            reply["received_bytes"],
        )
