"""Clients for Cairn: sandboxes that snapshot, roll back and fork."""

from . import arrival, bucket, connection, events, listener, modes, process, sandbox, snapshots
from .bisection import Bisection, BisectStep
from .client import AsyncCairn, Cairn
from .errors import AttemptError, CairnError, CommandError
from .history import SnapshotNode, snapshot_tree
from .manifest import Manifest, read_snapshot_metadata
from .records import (
    AuditEntry,
    BucketListing,
    BucketProblem,
    BucketState,
    Component,
    Creator,
    Entry,
    Event,
    ExecResult,
    Exit,
    FileChange,
    FileVersion,
    GuestProcess,
    Holding,
    Identity,
    Image,
    Key,
    Member,
    NewKey,
    Output,
    ProcessChanges,
    PruneResult,
    Pushed,
    PushedSnapshot,
    Restored,
    RestoredPath,
    Retention,
    SandboxHolding,
    SandboxInfo,
    Snapshot,
    Status,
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
Arrival = arrival.Arrival[modes.Blocking]
AsyncArrival = arrival.Arrival[modes.Async]
Recovery = bucket.Recovery[modes.Blocking]
AsyncRecovery = bucket.Recovery[modes.Async]

__all__ = [
    "Arrival",
    "AsyncArrival",
    "AsyncCairn",
    "AsyncConnection",
    "AsyncDiff",
    "AsyncEventStream",
    "AsyncListener",
    "AsyncProcess",
    "AsyncRecovery",
    "AsyncSandbox",
    "AttemptError",
    "AuditEntry",
    "BisectStep",
    "Bisection",
    "BucketListing",
    "BucketProblem",
    "BucketState",
    "Cairn",
    "CairnError",
    "CommandError",
    "Component",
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
    "Identity",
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
    "Pushed",
    "PushedSnapshot",
    "Recovery",
    "Restored",
    "RestoredPath",
    "Retention",
    "Sandbox",
    "SandboxHolding",
    "SandboxInfo",
    "Snapshot",
    "SnapshotNode",
    "Status",
    "Usage",
    "Workspace",
    "read_snapshot_metadata",
    "snapshot_tree",
]
