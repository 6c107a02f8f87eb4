"""Clients for Cairn: sandboxes that snapshot, roll back and fork."""

from . import modes, process, sandbox
from .client import AsyncCairn, Cairn
from .errors import AttemptError, CairnError, CommandError
from .manifest import Manifest, read_snapshot_metadata
from .records import (
    Creator,
    Entry,
    ExecResult,
    Exit,
    Output,
    PruneResult,
    Restored,
    SandboxInfo,
    Snapshot,
)

# For annotations.
Sandbox = sandbox.Sandbox[modes.Blocking]
AsyncSandbox = sandbox.Sandbox[modes.Async]
Process = process.Process[modes.Blocking]
AsyncProcess = process.Process[modes.Async]

__all__ = [
    "AsyncCairn",
    "AsyncProcess",
    "AsyncSandbox",
    "AttemptError",
    "Cairn",
    "CairnError",
    "CommandError",
    "Creator",
    "Entry",
    "ExecResult",
    "Exit",
    "Manifest",
    "Output",
    "Process",
    "PruneResult",
    "Restored",
    "Sandbox",
    "SandboxInfo",
    "Snapshot",
    "read_snapshot_metadata",
]
