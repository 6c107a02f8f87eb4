import type { Snapshot } from "./records.js";

export interface SnapshotNode {
  snapshot: Snapshot;
  /** Those taken from it, oldest first. More than one means that it was restored in between. */
  children: SnapshotNode[];
}

/** Arranges a list, which is newest first, by descent. Gives the roots, oldest first. */
export function snapshotTree(snapshots: readonly Snapshot[]): SnapshotNode[] {
  const nodes = new Map<string | null, SnapshotNode>();
  for (const snapshot of [...snapshots].reverse())
    nodes.set(snapshot.id, { snapshot, children: [] });

  const roots: SnapshotNode[] = [];
  for (const node of nodes.values())
    (nodes.get(node.snapshot.parent_id)?.children ?? roots).push(node);
  return roots;
}
