"""Makes and finds sandboxes."""

from collections.abc import Iterable, Mapping

from .endpoint import encode_pairs, route
from .operations import M, operation
from .records import Network, Retention, Status
from .sandbox import Sandbox, rule_fields
from .transport import Remote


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
            **rule_fields(network, retention, snapshot_every_seconds, idle_stop_seconds),
        }
        return Sandbox(self._transport, await self._transport.call("POST", "/v1/sandboxes", body))

    @operation
    async def get(self, sandbox_id: str) -> Sandbox[M]:
        reply = await self._transport.call("GET", route("sandboxes", sandbox_id))
        return Sandbox(self._transport, reply)

    @operation
    async def list(self, *, status: Status | Iterable[Status] | None = None) -> list[Sandbox[M]]:
        """Oldest first, leaving deleted ones out."""
        wanted = status if status is None or isinstance(status, str) else ",".join(status)
        reply = await self._transport.call("GET", "/v1/sandboxes", query={"status": wanted})
        return [Sandbox(self._transport, record) for record in reply["sandboxes"]]
