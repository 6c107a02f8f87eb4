"""What the API answers, as frozen dataclasses, and their decoding."""

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar, cast

Record = TypeVar("Record")

Status = Literal[
    "creating", "running", "stopping", "stopped", "starting", "deleting", "deleted", "error"
]


@dataclass(frozen=True, kw_only=True)
class Creator:
    member_id: str
    email: str


@dataclass(frozen=True, kw_only=True)
class SandboxInfo:
    """`cwd` and `env` are None for a read_only key."""

    id: str
    name: str
    status: Status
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
    cwd: str | None = None
    # It often holds secrets, and records end up in logs.
    env: Mapping[str, str] | None = field(default=None, repr=False)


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
    type: Literal["file", "directory", "symlink", "other"]
    size: int
    mode: int
    modified_at: str
    target: str | None = None


_DECODERS: dict[str, Callable[[Any], object]] = {
    "created_by": lambda value: decode(Creator, value),
    "snapshot": lambda value: decode(Snapshot, value),
    "sandbox": lambda value: decode(SandboxInfo, value),
    "env": lambda entries: dict(entry.split("=", 1) for entry in entries),
    "mode": lambda octal: int(octal, 8),
}


def decode(kind: type[Record], reply: Mapping[str, Any]) -> Record:
    """Fields that a newer daemon adds are passed over."""
    values = {}
    for name in reply.keys() & {declared.name for declared in fields(cast(Any, kind))}:
        values[name] = _DECODERS[name](reply[name]) if name in _DECODERS else reply[name]
    for name in "name", "target":
        if encoded := reply.get(f"{name}_base64"):
            values[name] = base64.b64decode(encoded).decode(errors="surrogateescape")
    return kind(**values)
