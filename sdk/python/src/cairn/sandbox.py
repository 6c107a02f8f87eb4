"""One sandbox: its life, its commands, its snapshots and its forks."""

import base64
import json
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, overload

from .archives import Metadata, export_query
from .attempt import Attempt
from .endpoint import Fields, encode_env, route
from .errors import CairnError, CommandError
from .files import Files
from .manifest import Manifest
from .modes import Async, Blocking
from .operations import M, Stream, operation
from .process import Process
from .records import ExecResult, PruneResult, SandboxInfo, Snapshot, Status, decode
from .snapshots import Snapshots
from .transport import Remote, Transport
from .uploads import Content, upload_of
from .websocket import open_websocket

T = TypeVar("T")

Command = str | Sequence[str]

DEFAULT_EXEC_TIMEOUT_MS = 30_000
DEFAULT_PRUNE_TIMEOUT_MS = 600_000
POLL_INTERVAL_S = 0.1


def _program(command: Command | None) -> Fields:
    if command is None or isinstance(command, str):
        return {"command": command}
    if not command:
        raise CairnError(0, "invalid_request", "the list of arguments is empty")
    return {"argv": list(command)}


class Sandbox(Remote[M]):
    """`record` is as the last call on this object left it; `refresh` fetches it anew."""

    def __init__(self, transport: Transport[M], reply: Mapping[str, Any]) -> None:
        super().__init__(transport)
        self.record = decode(SandboxInfo, reply)
        self.files = Files(transport, self.id)
        self._snapshots = Snapshots(transport)
        self._archive = route("sandboxes", self.id, "/archive")

    def __repr__(self) -> str:
        return f"<Sandbox {self.id} {self.name} {self.status}>"

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def status(self) -> Status:
        return self.record.status

    @operation
    async def refresh(self) -> "Sandbox[M]":
        return await self._update("GET")

    @operation
    async def stop(self) -> "Sandbox[M]":
        """Hibernates it, keeping its RAM."""
        return await self._update("POST", "/stop")

    @operation
    async def start(self, *, cold: bool = False) -> "Sandbox[M]":
        """Resumes it, or with `cold` drops its RAM and boots its disk."""
        return await self._update("POST", "/start", {"cold": cold})

    @operation
    async def delete(self) -> "Sandbox[M]":
        """Also deletes its snapshots. Its forks go on."""
        return await self._update("DELETE")

    @operation
    async def set_session(
        self, *, cwd: str | None = None, env: Mapping[str, str] | None = None
    ) -> "Sandbox[M]":
        """Sets the working directory, or replaces the environment, of later commands."""
        return await self._update("PATCH", body={"cwd": cwd, "env": encode_env(env)})

    @operation
    async def wait_until_running(self, *, timeout_ms: int = 120_000) -> "Sandbox[M]":
        """Waits for whoever is starting it. Raises at once if nobody is."""
        deadline = time.monotonic() + timeout_ms / 1000
        while (await self._update("GET")).status != "running":
            state = f"sandbox {self.id} is {self.status}"
            if self.status not in ("creating", "starting"):
                reason = self.record.status_reason
                raise CairnError(409, "invalid_state", f"{state}: {reason}" if reason else state)
            if time.monotonic() >= deadline:
                raise CairnError(0, "timeout", f"after {timeout_ms} ms, {state}")
            await self._mode.sleep(POLL_INTERVAL_S)
        return self

    @operation
    async def fork(
        self,
        *,
        name: str | None = None,
        git_branch: str | None = None,
        pr_number: int | None = None,
    ) -> "Sandbox[M]":
        """Makes a running copy, RAM included."""
        labels = {"name": name, "git_branch": git_branch, "pr_number": pr_number}
        return Sandbox(self._transport, await self._call("POST", "/fork", labels))

    @operation
    async def forks(
        self,
        count: int,
        *,
        name: str | None = None,
        git_branch: str | None = None,
        pr_number: int | None = None,
    ) -> "list[Sandbox[M]]":
        """Makes many copies from one instant: all of them, or none."""
        body = {"count": count, "name": name, "git_branch": git_branch, "pr_number": pr_number}
        reply = await self._call("POST", "/forks", body)
        return [Sandbox(self._transport, record) for record in reply["sandboxes"]]

    @operation
    async def exec(
        self,
        command: Command,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
        timeout_ms: int = DEFAULT_EXEC_TIMEOUT_MS,
        check: bool = False,
    ) -> ExecResult:
        """Runs a shell script, or a list of arguments. With `check`, any exit but 0 raises."""
        body = dict(_program(command), cwd=cwd, env=encode_env(env), stdin=stdin)
        reply = await self._call("POST", "/exec", dict(body, timeout_ms=timeout_ms), timeout_ms)
        result = decode(ExecResult, reply)
        if check and result.exit_code != 0:
            raise CommandError(result)
        return result

    @operation
    async def spawn(
        self,
        command: Command | None = None,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        tty: bool = False,
        rows: int | None = None,
        cols: int | None = None,
    ) -> Process[M]:
        """Starts a command, by default a login shell, with streams and no time limit."""
        query = dict(_program(command), cwd=cwd, tty=tty, rows=rows, cols=cols)
        headers = {}
        if env:
            entries = json.dumps(encode_env(env)).encode()
            headers["X-Zode-Env"] = base64.urlsafe_b64encode(entries).decode().rstrip("=")
        path = route("sandboxes", self.id, "/attach")
        return Process(self._transport, await open_websocket(self._transport, path, query, headers))

    @operation
    async def snapshot(self, name: str | None = None) -> Snapshot:
        """Saves its disk, RAM and session."""
        return await self._snapshots._create(self.id, name)

    @operation
    async def snapshots(self) -> list[Snapshot]:
        """Newest first."""
        return await self._snapshots._list(self.id)

    @operation
    async def restore(self, snapshot: Snapshot | str) -> "Sandbox[M]":
        """Rolls back to one of its own snapshots, given as a record or an id."""
        return await self._restore(snapshot)

    @operation
    async def export_snapshot(
        self,
        *,
        exclude: Sequence[str] = (),
        metadata: Metadata = True,
        whole_root: bool = False,
    ) -> bytes:
        """Gives its files and session, at one instant, as a .tar.gz."""
        query = export_query(exclude, metadata, whole_root)
        return await self._transport.read(self._archive, query)

    @operation
    async def export_snapshot_stream(
        self,
        *,
        exclude: Sequence[str] = (),
        metadata: Metadata = True,
        whole_root: bool = False,
    ) -> Stream[M, bytes]:
        """Exports in constant memory. Close the stream if you leave before its end."""
        query = export_query(exclude, metadata, whole_root)
        return await self._transport.download(self._archive, query)

    @operation
    async def import_snapshot(
        self, archive: Content, *, apply_deletions: bool = False
    ) -> Manifest | None:
        """Merges an archive in: all of it, or nothing. Gives its manifest, if it has one."""
        query = {"apply_deletions": apply_deletions}
        reply = await self._transport.call("PUT", self._archive, upload_of(archive), query)
        await self._update("GET")
        manifest: Manifest | None = reply["manifest"]
        return manifest

    @operation
    async def prune(
        self,
        command: Command,
        *,
        directory: str,
        keep: Sequence[str] = (),
        dry_run: bool = False,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        timeout_ms: int = DEFAULT_PRUNE_TIMEOUT_MS,
    ) -> PruneResult:
        """Runs a command in a throwaway fork, and removes what it did not read in `directory`."""
        body = dict(_program(command), cwd=cwd, env=encode_env(env), timeout_ms=timeout_ms)
        body.update(directory=directory, keep=keep, dry_run=dry_run)
        return decode(PruneResult, await self._call("POST", "/prune", body, timeout_ms))

    @overload
    def attempt(self) -> Attempt[M]: ...

    @overload
    def attempt(self: "Sandbox[Blocking]", work: "Callable[[Sandbox[Blocking]], T]") -> T: ...

    @overload
    def attempt(
        self: "Sandbox[Async]", work: "Callable[[Sandbox[Async]], Awaitable[T]]"
    ) -> Coroutine[Any, Any, T]: ...

    def attempt(self, work: Callable[[Any], object] | None = None) -> Any:
        """Snapshots, calls `work(self)`, rolls back if that raises, and deletes the snapshot.

        Without `work`, gives a context manager that does the same around its block. If the rollback
        fails, the snapshot is kept and an AttemptError names it.
        """
        attempt = Attempt(self._snapshots, self.id, self._restore)
        return attempt if work is None else self._mode.run(attempt._around(partial(work, self)))

    async def _restore(self, snapshot: Snapshot | str) -> "Sandbox[M]":
        if isinstance(snapshot, str):
            snapshot = await self._snapshots._get(snapshot)
        if snapshot.sandbox_id != self.id:
            message = f"snapshot {snapshot.id} belongs to {snapshot.sandbox_id}, not to {self.id}"
            raise CairnError(0, "wrong_sandbox", message)
        self.record = (await self._snapshots._restore(snapshot.id)).sandbox
        return self

    async def _update(
        self, method: str, action: str = "", body: Fields | None = None
    ) -> "Sandbox[M]":
        self.record = decode(SandboxInfo, await self._call(method, action, body))
        return self

    async def _call(self, method: str, action: str, body: Fields | None, extra_ms: int = 0) -> Any:
        path = route("sandboxes", self.id, action)
        return await self._transport.call(method, path, body, extra_ms=extra_ms)
