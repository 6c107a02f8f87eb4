"""How snapshots descend from each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .records import Snapshot


@dataclass(frozen=True)
class SnapshotNode:
    """`children` are oldest first. More than one means that it was restored in between."""

    snapshot: Snapshot
    children: list["SnapshotNode"] = field(default_factory=list)


def snapshot_tree(snapshots: Sequence[Snapshot]) -> list[SnapshotNode]:
    """Arranges a list, which is newest first, by descent. Gives the roots, oldest first."""
    nodes = {snapshot.id: SnapshotNode(snapshot) for snapshot in reversed(snapshots)}
    roots: list[SnapshotNode] = []
    for node in nodes.values():
        parent = nodes.get(node.snapshot.parent_id or "")
        (parent.children if parent else roots).append(node)
    return roots
