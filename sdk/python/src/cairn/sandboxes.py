"""Makes and finds sandboxes."""

import os
from collections.abc import Iterable, Mapping

from .arrival import Arrival, arrival_of
from .endpoint import encode_pairs, route
from .operations import M, operation
from .records import Network, Retention, SandboxStatus
from .sandbox import Sandbox, rule_fields
from .transport import ENDLESS_MS, Remote
from .uploads import Content, open_upload


class Sandboxes(Remote[M]):
    @operation
    async def create(
        self,
        *,
        name: str | None = None,
        vcpus: int | None = None,
        ram_mb: int | None = None,
        disk_gb: int | None = None,
        image: str | None = None,
        snapshot_id: str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        region: str | None = None,
        git_repo: str | None = None,
        git_branch: str | None = None,
        pr_number: int | None = None,
        network: Network | None = None,
        retention: Retention | None = None,
        snapshot_every_seconds: int | None = None,
        idle_stop_seconds: int | None = None,
        auto_push: bool | None = None,
    ) -> Sandbox[M]:
        """Makes a running sandbox from an image, or from a snapshot with its size and session."""
        body: dict[str, object] = {
            "name": name,
            "vcpus": vcpus,
            "ram_mb": ram_mb,
            "disk_gb": disk_gb,
            "image": image,
            "snapshot_id": snapshot_id,
            "cwd": cwd,
            "env": encode_pairs(env),
            "region": region,
            "git_repo": git_repo,
            "git_branch": git_branch,
            "pr_number": pr_number,
            **rule_fields(network, retention, snapshot_every_seconds, idle_stop_seconds, auto_push),
        }
        return Sandbox(self._transport, await self._transport.call("POST", "/v1/sandboxes", body))

    @operation
    async def load(
        self,
        file: Content | os.PathLike[str],
        *,
        name: str | None = None,
        start: bool | None = None,
        cold: bool | None = None,
        sandbox_id: str | None = None,
    ) -> Arrival[M]:
        """Makes a sandbox from what `snapshots.save` wrote. A string is a local file's path.

        It is running, unless `start` is False. `cold` boots only the disk. With `sandbox_id`, the
        snapshot is added to that sandbox instead.
        """
        query = {"name": name, "start": start, "cold": cold, "sandbox_id": sandbox_id}
        with open_upload(file) as upload:
            reply = await self._transport.call("PUT", "/v1/load", upload, query, ENDLESS_MS)
        return arrival_of(self._transport, reply)

    @operation
    async def get(self, sandbox_id: str) -> Sandbox[M]:
        reply = await self._transport.call("GET", route("sandboxes", sandbox_id))
        return Sandbox(self._transport, reply)

    @operation
    async def list(
        self, *, status: SandboxStatus | Iterable[SandboxStatus] | None = None
    ) -> list[Sandbox[M]]:
        """Oldest first, leaving deleted ones out."""
        wanted = status if status is None or isinstance(status, str) else ",".join(status)
        reply = await self._transport.call("GET", "/v1/sandboxes", query={"status": wanted})
        return [Sandbox(self._transport, record) for record in reply["sandboxes"]]
