"""What the API answers, as frozen dataclasses, and their decoding."""

import base64
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal, TypeVar, get_args, get_type_hints

Record = TypeVar("Record")

SandboxStatus = Literal[
    "creating", "running", "stopping", "stopped", "starting", "deleting", "deleted", "error"
]
Network = Literal["outbound", "none"]
FileType = Literal["file", "directory", "symlink", "other"]
Scope = Literal["full", "read_only", "sandboxes", "fleet"]
Role = Literal["owner", "member"]
Health = Literal["operational", "degraded", "down"]
Accelerator = Literal["kvm", "tcg"]


@dataclass(frozen=True, kw_only=True)
class Creator:
    member_id: str
    email: str


@dataclass(frozen=True, kw_only=True)
class Retention:
    """Deletes the snapshots that pass either limit, but not named or pinned ones unless told to."""

    keep_last: int | None = None
    max_age_seconds: int | None = None
    include_named: bool = False
    include_pinned: bool = False


@dataclass(frozen=True, kw_only=True)
class SandboxInfo:
    """`cwd` and `env` are None for a read_only key."""

    id: str
    name: str
    status: SandboxStatus
    status_reason: str | None
    vcpus: int
    ram_mb: int
    disk_gb: int
    image_id: str
    region: str
    git_repo: str
    git_branch: str
    pr_number: int | None
    max_cost_micros: int | None
    parent_sandbox_id: str | None
    head_snapshot_id: str | None
    created_at: str
    updated_at: str
    deleted_at: str | None
    created_by: Creator
    network: Network = "none"
    retention: Retention | None = None
    snapshot_every_seconds: int | None = None
    idle_stop_seconds: int | None = None
    auto_push: bool = False
    cwd: str | None = None
    # It often holds secrets, and records end up in logs.
    env: Mapping[str, str] | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class BucketState:
    """`id` is the snapshot's in the bucket. `error` is why the last try at a pending one failed."""

    id: str
    state: Literal["pending", "pushed"]
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    id: str
    sandbox_id: str
    sandbox_name: str
    name: str
    include_ram: bool
    parent_id: str | None
    size_bytes: int
    pause_ms: float
    created_by: Creator
    created_at: str
    labels: Mapping[str, str] = field(default_factory=dict, hash=False)
    pinned: bool = False
    expires_at: str | None = None
    origin: Literal["named", "unnamed", "scheduled"] = "named"
    damage: str | None = None
    bucket: BucketState | None = None


@dataclass(frozen=True, kw_only=True)
class Pushed:
    snapshot: Snapshot
    sent_bytes: int


@dataclass(frozen=True, kw_only=True)
class PushedSnapshot:
    """A snapshot in the bucket. Its ids and `region` are those of the host that it came from."""

    id: str
    name: str
    sandbox_id: str
    sandbox_name: str
    parent_id: str | None
    created_at: str
    sequence: int
    labels: Mapping[str, str] = field(hash=False)
    region: str
    sent_bytes: int
    vcpus: int
    ram_mb: int
    disk_gb: int
    accelerator: Accelerator
    cpu_model: str
    machine_type: str


@dataclass(frozen=True, kw_only=True)
class BucketProblem:
    id: str
    problem: str


@dataclass(frozen=True, kw_only=True)
class BucketListing:
    snapshots: Sequence[PushedSnapshot]
    unreadable: Sequence[BucketProblem]


@dataclass(frozen=True, kw_only=True)
class Restored:
    snapshot: Snapshot
    sandbox: SandboxInfo


@dataclass(frozen=True, kw_only=True)
class Exit:
    """`exit_code` is -1 after a signal or a time-out."""

    exit_code: int
    signal: str | None = None
    timed_out: bool = False
    oom_killed: bool = False


@dataclass(frozen=True, kw_only=True)
class ExecResult(Exit):
    stdout: str
    stderr: str
    duration_ms: int
    stdout_truncated: bool = False
    stderr_truncated: bool = False


@dataclass(frozen=True, kw_only=True)
class PruneResult:
    """The first three count regular files."""

    before: int
    after: int
    deleted: int
    freed_bytes: int


@dataclass(frozen=True)
class Output:
    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True, kw_only=True)
class Entry:
    """As in `os`, bytes of a name or target that are not UTF-8 are surrogate escapes."""

    name: str
    type: FileType
    size: int
    mode: int
    modified_at: str
    target: str | None = None


@dataclass(frozen=True, kw_only=True)
class FileVersion:
    """What one side of a diff has at a path."""

    type: FileType
    size: int
    mode: int
    uid: int
    gid: int
    modified_at: str
    target: str | None = None


@dataclass(frozen=True, kw_only=True)
class FileChange:
    path: str
    change: Literal["added", "modified", "deleted"]
    before: FileVersion | None
    after: FileVersion | None
    patch: str | None = None
    patch_omitted: Literal["binary", "too_large"] | None = None


@dataclass(frozen=True, kw_only=True)
class GuestProcess:
    pid: int
    command: str


@dataclass(frozen=True, kw_only=True)
class ProcessChanges:
    started: Sequence[GuestProcess]
    ended: Sequence[GuestProcess]


@dataclass(frozen=True, kw_only=True)
class RestoredPath:
    """It counts the paths that differed and were put back, and those that had been added."""

    path: str
    restored: int
    removed: int


@dataclass(frozen=True, kw_only=True)
class Event:
    """The type `reset` says that events were missed, so lists must be read again."""

    type: Literal[
        "sandbox.status",
        "sandbox.updated",
        "snapshot.created",
        "snapshot.updated",
        "snapshot.deleted",
        "reset",
    ]
    sandbox_id: str | None = None
    snapshot_id: str | None = None
    status: SandboxStatus | None = None
    at: str | None = None


@dataclass(frozen=True, kw_only=True)
class Holding:
    """`frees_bytes` is what deleting it alone would free."""

    id: str
    name: str
    frees_bytes: int


@dataclass(frozen=True, kw_only=True)
class SandboxHolding(Holding):
    snapshots: Sequence[Holding]


@dataclass(frozen=True, kw_only=True)
class Usage:
    """`used_bytes` are the workspace's, beyond its images. `free_bytes` are the host's."""

    used_bytes: int
    free_bytes: int
    sandboxes: Sequence[SandboxHolding]


@dataclass(frozen=True, kw_only=True)
class Image:
    id: str
    name: str
    kind: Literal["default", "imported", "built", "template"]
    source: str | None
    size_bytes: int
    created_at: str
    created_by: Creator | None
    cwd: str | None = None
    env: Mapping[str, str] | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Workspace:
    id: str
    name: str


@dataclass(frozen=True, kw_only=True)
class Member:
    id: str
    email: str
    role: Role


@dataclass(frozen=True, kw_only=True)
class Key:
    id: str
    name: str
    scope: Scope
    operator: bool
    workspace: Workspace
    member: Member
    created_at: str
    expires_at: str | None


@dataclass(frozen=True, kw_only=True)
class NewKey(Key):
    """`key` is the secret, which is shown only this once."""

    key: str = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Identity:
    """`org` is the key's workspace, and `token_id` the key's id."""

    org: Workspace
    member: Member
    token_id: str
    scope: Scope
    operator: bool


@dataclass(frozen=True, kw_only=True)
class Component:
    id: str
    name: str
    state: Health
    detail: str | None = None


@dataclass(frozen=True, kw_only=True)
class Status:
    """`network` is what guests can get on this host, and `network_reason` why that is none."""

    state: Health
    components: Sequence[Component]
    checked_at: str
    version: str
    accelerator: Accelerator
    page_tracking: Literal["exact", "pagemap"]
    spares_ready: int
    network: Network
    network_reason: str | None


@dataclass(frozen=True, kw_only=True)
class AuditEntry:
    """`key_id`, `email` and `address` are None for the daemon's own work."""

    at: str
    action: str
    target: str | None
    result: str | None
    outcome: str | None
    key_id: str | None
    email: str | None
    address: str | None


_field_types: Callable[[type], dict[str, Any]] = functools.cache(get_type_hints)


def _decode_field(name: str, hint: Any, value: Any) -> object:
    if value is None:
        return None
    if name == "env":
        return dict(entry.split("=", 1) for entry in value)
    if name == "mode":
        return int(value, 8)
    # A record, one that may be None, or a sequence of them.
    for kind in filter(is_dataclass, (hint, *get_args(hint))):
        return decode_all(kind, value) if isinstance(value, list) else decode(kind, value)
    return value


def decode(kind: type[Record], reply: Mapping[str, Any]) -> Record:
    """Fields that a newer daemon adds are passed over."""
    hints = _field_types(kind)
    values = {name: _decode_field(name, hints[name], reply[name]) for name in reply.keys() & hints}
    for name in "name", "path", "target":
        if encoded := reply.get(f"{name}_base64"):
            values[name] = base64.b64decode(encoded).decode(errors="surrogateescape")
    return kind(**values)


def decode_all(kind: type[Record], replies: Sequence[Mapping[str, Any]]) -> list[Record]:
    return [decode(kind, reply) for reply in replies]
