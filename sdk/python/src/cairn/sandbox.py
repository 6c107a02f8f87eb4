"""One sandbox: its life, its commands, its snapshots and its forks."""

import base64
import json
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, overload

from .archives import Metadata, export_query
from .attempt import Attempt
from .bisection import Bisection, BisectStep, fork_body, lineage, search
from .connection import Connection, open_connection
from .endpoint import Fields, Time, Unchanged, changes, encode_pairs, route
from .errors import CairnError, CommandError, ignoring_not_found
from .files import Files
from .history import SnapshotNode, snapshot_tree
from .listener import Listener, OnError
from .manifest import Manifest
from .modes import Async, Blocking
from .operations import M, Stream, operation
from .process import Process
from .records import (
    ExecResult,
    Network,
    PruneResult,
    Retention,
    SandboxInfo,
    SandboxStatus,
    Snapshot,
    decode,
)
from .snapshots import Labels, Snapshots
from .transport import Remote, Transport
from .uploads import Content, upload_of
from .websocket import open_websocket

T = TypeVar("T")

Command = str | Sequence[str]

DEFAULT_EXEC_TIMEOUT_MS = 30_000
DEFAULT_PRUNE_TIMEOUT_MS = 600_000
DEFAULT_BISECT_TIMEOUT_MS = 600_000
POLL_INTERVAL_S = 0.1
MAX_READINGS = 3


def _program(command: Command | None) -> Fields:
    if command is None or isinstance(command, str):
        return {"command": command}
    if not command:
        raise CairnError(0, "invalid_request", "the list of arguments is empty")
    return {"argv": list(command)}


def rule_fields(
    network: Network | None,
    retention: Retention | None,
    every: int | None,
    idle: int | None,
    auto_push: bool | None,
) -> dict[str, object]:
    return {
        "network": network,
        "retention": retention,
        "snapshot_every_seconds": every,
        "idle_stop_seconds": idle,
        "auto_push": auto_push,
    }


class Sandbox(Remote[M]):
    """`record` is as the last call on this object left it; `refresh` fetches it anew."""

    def __init__(self, transport: Transport[M], reply: Mapping[str, Any]) -> None:
        super().__init__(transport)
        self.record = decode(SandboxInfo, reply)
        self.files = Files(transport, route("sandboxes", self.id, "/files"))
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
    def status(self) -> SandboxStatus:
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

    async def _delete(self, *, force: bool = False) -> "Sandbox[M]":
        """Also deletes its snapshots, which needs `force` if one is pinned. Its forks go on."""
        return await self._update("DELETE", "?force=true" if force else "")

    delete = operation(_delete)

    @operation
    async def set_session(
        self, *, cwd: str | None = None, env: Mapping[str, str] | None = None
    ) -> "Sandbox[M]":
        """Sets the working directory, or replaces the environment, of later commands."""
        return await self._update("PATCH", body={"cwd": cwd, "env": encode_pairs(env)})

    @operation
    async def set_policy(
        self,
        *,
        retention: Retention | None | Unchanged = ...,
        snapshot_every_seconds: int | None | Unchanged = ...,
        idle_stop_seconds: int | None | Unchanged = ...,
        auto_push: bool | Unchanged = ...,
    ) -> "Sandbox[M]":
        """Sets what the daemon does unasked. None clears a field."""
        body = changes(
            retention=retention,
            snapshot_every_seconds=snapshot_every_seconds,
            idle_stop_seconds=idle_stop_seconds,
            auto_push=auto_push,
        )
        return await self._update("PATCH", body=body)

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
        network: Network | None = None,
        retention: Retention | None = None,
        snapshot_every_seconds: int | None = None,
        idle_stop_seconds: int | None = None,
        auto_push: bool | None = None,
    ) -> "Sandbox[M]":
        """Makes a running copy, RAM included. It inherits the rules that are left out."""
        labels = {"name": name, "git_branch": git_branch, "pr_number": pr_number}
        rules = rule_fields(
            network, retention, snapshot_every_seconds, idle_stop_seconds, auto_push
        )
        return Sandbox(self._transport, await self._call("POST", "/fork", {**rules, **labels}))

    @operation
    async def forks(
        self,
        count: int,
        *,
        name: str | None = None,
        git_branch: str | None = None,
        pr_number: int | None = None,
        network: Network | None = None,
        retention: Retention | None = None,
        snapshot_every_seconds: int | None = None,
        idle_stop_seconds: int | None = None,
        auto_push: bool | None = None,
    ) -> "list[Sandbox[M]]":
        """Makes many copies from one instant: all of them, or none."""
        body = {"count": count, "name": name, "git_branch": git_branch, "pr_number": pr_number}
        rules = rule_fields(
            network, retention, snapshot_every_seconds, idle_stop_seconds, auto_push
        )
        reply = await self._call("POST", "/forks", {**rules, **body})
        return [Sandbox(self._transport, record) for record in reply["sandboxes"]]

    async def _exec(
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
        body = dict(_program(command), cwd=cwd, env=encode_pairs(env), stdin=stdin)
        reply = await self._call("POST", "/exec", dict(body, timeout_ms=timeout_ms), timeout_ms)
        result = decode(ExecResult, reply)
        if check and result.exit_code != 0:
            raise CommandError(result)
        return result

    exec = operation(_exec)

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
            entries = json.dumps(encode_pairs(env)).encode()
            headers["X-Zode-Env"] = base64.urlsafe_b64encode(entries).decode().rstrip("=")
        path = route("sandboxes", self.id, "/attach")
        return Process(self._transport, await open_websocket(self._transport, path, query, headers))

    async def _connect(self, port: int) -> Connection[M]:
        """Opens one TCP connection to a server in the guest, which needs no network."""
        return await open_connection(self._transport, self.id, port)

    connect = operation(_connect)

    @operation
    async def forward(
        self,
        port: int,
        *,
        local_port: int = 0,
        host: str = "127.0.0.1",
        on_error: OnError | None = None,
    ) -> Listener[M]:
        """Listens on a local port that leads to the guest's, also after a restore.

        Whoever can reach that address needs no key. `on_error` hears why a connection failed.
        """
        if not 1 <= port <= 65535:
            raise CairnError(0, "invalid_request", "the port must be from 1 to 65535")
        return Listener(self._mode, host, local_port, lambda: self._connect(port), on_error)

    @operation
    async def snapshot(
        self,
        name: str | None = None,
        *,
        labels: Labels | None = None,
        pinned: bool = False,
        expires_at: Time | None = None,
    ) -> Snapshot:
        """Saves its disk, RAM and session."""
        return await self._snapshots._create(
            self.id, name, labels=labels, pinned=pinned, expires_at=expires_at
        )

    @operation
    async def snapshots(self, *, labels: Labels | None = None) -> list[Snapshot]:
        """Newest first."""
        return await self._snapshots._list(self.id, labels=labels)

    @operation
    async def history(self) -> list[SnapshotNode]:
        """Its snapshots by descent: the roots, oldest first."""
        return snapshot_tree(await self._snapshots._list(self.id))

    @operation
    async def bisect(
        self,
        command: Command,
        *,
        good: str | None = None,
        bad: str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        timeout_ms: int = DEFAULT_BISECT_TIMEOUT_MS,
        network: Network | None = None,
        on_step: Callable[[BisectStep], object] | None = None,
    ) -> Bisection:
        """Finds the first snapshot in which a command fails, by running it in throwaway forks.

        It tries the line of descent from `good` to `bad`. Both are ids: by default the root, and
        the snapshot last taken or restored.
        """

        async def run(snapshot: Snapshot) -> ExecResult | None:
            if not (fork := await self._fork_for_bisect(snapshot, network)):
                return None
            try:
                return await fork._exec(command, cwd=cwd, env=env, timeout_ms=timeout_ms)
            finally:
                await fork._delete(force=True)

        # The head may be deleted between the two calls.
        for _ in range(MAX_READINGS if bad is None else 1):
            last = (await self._fetch_record()).head_snapshot_id if bad is None else bad
            snapshots = await self._snapshots._list(self.id)
            if any(snapshot.id == last for snapshot in snapshots):
                break
        return await search(lineage(snapshots, good, last), run, on_step)

    async def _fork_for_bisect(self, at: Snapshot, network: Network | None) -> "Sandbox[M] | None":
        with ignoring_not_found():
            reply = await self._transport.make_temporary("sandboxes", fork_body(at, network))
            return Sandbox(self._transport, reply)
        return None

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
        body = dict(_program(command), cwd=cwd, env=encode_pairs(env), timeout_ms=timeout_ms)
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
        attempt = Attempt(self._snapshots, self._fetch_record, self._restore)
        return attempt if work is None else self._mode.run(attempt._around(partial(work, self)))

    async def _fetch_record(self) -> SandboxInfo:
        return (await self._update("GET")).record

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
