"""Clients for Cairn: sandboxes that snapshot, roll back and fork."""

from . import connection, events, listener, modes, process, sandbox, snapshots
from .bisection import Bisection, BisectStep
from .client import AsyncCairn, Cairn
from .errors import AttemptError, CairnError, CommandError
from .history import SnapshotNode, snapshot_tree
from .manifest import Manifest, read_snapshot_metadata
from .records import (
    AuditEntry,
    Creator,
    Entry,
    Event,
    ExecResult,
    Exit,
    FileChange,
    FileVersion,
    GuestProcess,
    Holding,
    Image,
    Key,
    Member,
    NewKey,
    Output,
    ProcessChanges,
    PruneResult,
    Restored,
    RestoredPath,
    Retention,
    SandboxHolding,
    SandboxInfo,
    Snapshot,
    Usage,
    Workspace,
)

# For annotations.
Sandbox = sandbox.Sandbox[modes.Blocking]
AsyncSandbox = sandbox.Sandbox[modes.Async]
Process = process.Process[modes.Blocking]
AsyncProcess = process.Process[modes.Async]
Connection = connection.Connection[modes.Blocking]
AsyncConnection = connection.Connection[modes.Async]
Listener = listener.Listener[modes.Blocking]
AsyncListener = listener.Listener[modes.Async]
Diff = snapshots.Diff[modes.Blocking]
AsyncDiff = snapshots.Diff[modes.Async]
EventStream = events.EventStream[modes.Blocking]
AsyncEventStream = events.EventStream[modes.Async]

__all__ = [
    "AsyncCairn",
    "AsyncConnection",
    "AsyncDiff",
    "AsyncEventStream",
    "AsyncListener",
    "AsyncProcess",
    "AsyncSandbox",
    "AttemptError",
    "AuditEntry",
    "BisectStep",
    "Bisection",
    "Cairn",
    "CairnError",
    "CommandError",
    "Connection",
    "Creator",
    "Diff",
    "Entry",
    "Event",
    "EventStream",
    "ExecResult",
    "Exit",
    "FileChange",
    "FileVersion",
    "GuestProcess",
    "Holding",
    "Image",
    "Key",
    "Listener",
    "Manifest",
    "Member",
    "NewKey",
    "Output",
    "Process",
    "ProcessChanges",
    "PruneResult",
    "Restored",
    "RestoredPath",
    "Retention",
    "Sandbox",
    "SandboxHolding",
    "SandboxInfo",
    "Snapshot",
    "SnapshotNode",
    "Usage",
    "Workspace",
    "read_snapshot_metadata",
    "snapshot_tree",
]
