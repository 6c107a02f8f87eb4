import { z } from "zod";

import { cut, fitting, offset } from "./bounds.js";
import { diffSnapshot } from "./diff.js";
import { path } from "./files.js";
import { findSandbox, findSnapshot, sandbox, snapshot } from "./names.js";
import { sandboxFacts } from "./sandboxes.js";
import { tool } from "./tool.js";

const labels = z.record(z.string(), z.string());

const snapshotFacts = z.object({
  id: z.string(),
  name: z.string(),
  parent_id: z.string().nullable().describe("The snapshot that it descends from"),
  created_at: z.string(),
  labels,
  pinned: z.boolean(),
  expires_at: z.string().nullable(),
  damage: z.string().nullable().describe("Why it cannot be restored"),
});

const createSnapshot = tool({
  name: "create_snapshot",
  title: "Take a snapshot",
  description:
    "Saves a sandbox's files, memory and running processes; the sandbox goes on. Take one before " +
    "a risky step. A sandbox holds a limited number, so delete those that have served.",
  effect: "adds",
  input: {
    sandbox,
    name: z
      .string()
      .optional()
      .describe("Unique within the sandbox. Without one, a retention rule may delete the snapshot"),
    labels: labels.optional(),
  },
  output: snapshotFacts.shape,
  async run(cairn, { sandbox, name, labels }) {
    return (await findSandbox(cairn, sandbox)).snapshot(name, { labels });
  },
});

const listSnapshots = tool({
  name: "list_snapshots",
  title: "List snapshots",
  description: "Lists a sandbox's snapshots, newest first.",
  effect: "reads",
  input: { sandbox, offset },
  output: {
    head_snapshot_id: sandboxFacts.shape.head_snapshot_id,
    snapshots: z.array(snapshotFacts),
    ...cut,
  },
  async run(cairn, { sandbox, offset }) {
    const box = await findSandbox(cairn, sandbox);
    const [snapshots, rest] = await fitting(await box.snapshots(), offset);
    return { head_snapshot_id: box.record.head_snapshot_id, snapshots, ...rest };
  },
});

const restoreSnapshot = tool({
  name: "restore_snapshot",
  title: "Roll a sandbox back",
  description:
    "Puts the whole sandbox back as it was in a snapshot: files, memory and running processes. " +
    "All that happened since is lost, unless you take a snapshot first. Every snapshot is kept, " +
    "later ones too. To put back only some files, use restore_path.",
  effect: "replaces",
  input: { sandbox, snapshot },
  output: sandboxFacts.shape,
  async run(cairn, wanted) {
    return (await cairn.snapshots.restore((await findSnapshot(cairn, wanted)).id)).sandbox;
  },
});

const restorePath = tool({
  name: "restore_path",
  title: "Restore one path",
  description:
    "Puts one file or directory of a running sandbox back as it was in a snapshot. What was " +
    "added under a directory since is removed. Other files and processes are left alone.",
  effect: "replaces",
  input: { sandbox, snapshot, path },
  output: {
    path: z.string(),
    restored: z.int().describe("How many paths differed, and were put back"),
    removed: z.int().describe("How many had been added"),
  },
  async run(cairn, { path, ...wanted }) {
    return cairn.snapshots.files((await findSnapshot(cairn, wanted)).id).restore(path);
  },
});

const deleteSnapshot = tool({
  name: "delete_snapshot",
  title: "Delete a snapshot",
  description:
    "Deletes one snapshot for good. The sandbox, its other snapshots and its forks are unharmed. " +
    "Refused if the snapshot is pinned.",
  effect: "replaces",
  input: { sandbox, snapshot },
  output: { deleted: z.string() },
  async run(cairn, wanted) {
    const { id } = await findSnapshot(cairn, wanted);
    await cairn.snapshots.delete(id);
    return { deleted: id };
  },
});

export const snapshotTools = [
  createSnapshot,
  listSnapshots,
  diffSnapshot,
  restoreSnapshot,
  restorePath,
  deleteSnapshot,
];
