import { z } from "zod";

import { cut, fitting, offset } from "./bounds.js";
import { findSandbox, findSnapshot, sandbox, snapshot } from "./names.js";
import { tool } from "./tool.js";

export const sandboxFacts = z.object({
  id: z.string(),
  name: z.string(),
  status: z.string(),
  status_reason: z.string().nullable(),
  vcpus: z.int(),
  ram_mb: z.int(),
  disk_gb: z.int(),
  network: z.string().optional(),
  cwd: z.string().optional(),
  parent_sandbox_id: z.string().nullable(),
  head_snapshot_id: z.string().nullable().describe("The snapshot last taken or restored"),
});

const name = z
  .string()
  .optional()
  .describe("Lower-case letters, digits and dashes. Choose a new one");
const network = z
  .enum(["outbound", "none"])
  .optional()
  .describe("By default the parent's, or outbound if the host offers it");

const listSandboxes = tool({
  name: "list_sandboxes",
  title: "List sandboxes",
  description: "Lists the workspace's sandboxes, oldest first, with their names and statuses.",
  effect: "reads",
  input: { offset },
  output: { sandboxes: z.array(sandboxFacts), ...cut },
  async run(cairn, { offset }) {
    const all = (await cairn.sandboxes.list()).map(({ record }) => sandboxFacts.parse(record));
    const [sandboxes, rest] = await fitting(all, offset);
    return { sandboxes, ...rest };
  },
});

const listImages = tool({
  name: "list_images",
  title: "List images",
  description: "Lists the images that create_sandbox can start from.",
  effect: "reads",
  input: { offset },
  output: {
    images: z.array(
      z.object({ name: z.string(), kind: z.string(), source: z.string().nullable() }),
    ),
    ...cut,
  },
  async run(cairn, { offset }) {
    const [images, rest] = await fitting(await cairn.images.list(), offset);
    return { images, ...rest };
  },
});

const createSandbox = tool({
  name: "create_sandbox",
  title: "Create a sandbox",
  description:
    "Makes a new, running Linux virtual machine. The first of an image or a size can take " +
    "minutes; if the call times out, look for it with list_sandboxes.",
  effect: "adds",
  input: {
    name,
    image: z.string().optional().describe("A name from list_images. By default Debian"),
    vcpus: z.int().positive().optional(),
    ram_mb: z.int().positive().optional(),
    disk_gb: z.int().positive().optional(),
    network,
  },
  output: sandboxFacts.shape,
  async run(cairn, { ram_mb: ramMb, disk_gb: diskGb, ...options }) {
    return (await cairn.sandboxes.create({ ...options, ramMb, diskGb })).record;
  },
});

const forkSandbox = tool({
  name: "fork_sandbox",
  title: "Fork a sandbox",
  description:
    "Makes an independent, running copy of a sandbox, or of one of its snapshots, with the same " +
    "files and running processes. The original is unchanged. Delete the copy when it has served.",
  effect: "adds",
  input: {
    sandbox,
    snapshot: snapshot.optional().describe("Copies this snapshot of it, and not the live sandbox"),
    name,
    network,
  },
  output: sandboxFacts.shape,
  async run(cairn, { sandbox, snapshot, ...options }) {
    if (snapshot === undefined)
      return (await (await findSandbox(cairn, sandbox)).fork(options)).record;
    const { id } = await findSnapshot(cairn, { sandbox, snapshot });
    return (await cairn.sandboxes.create({ ...options, snapshotId: id })).record;
  },
});

const startSandbox = tool({
  name: "start_sandbox",
  title: "Start a sandbox",
  description:
    "Resumes a stopped sandbox with its processes, or boots the disk of one in error. An idle " +
    "sandbox may have stopped by itself.",
  effect: "wakes",
  input: { sandbox },
  output: sandboxFacts.shape,
  async run(cairn, { sandbox }) {
    const box = await findSandbox(cairn, sandbox);
    return (box.status === "running" ? box : await box.start()).record;
  },
});

const deleteSandbox = tool({
  name: "delete_sandbox",
  title: "Delete a sandbox",
  description:
    "Deletes a sandbox and all its snapshots for good. Its forks go on. Refused if one of the " +
    "snapshots is pinned.",
  effect: "replaces",
  input: { sandbox },
  output: { deleted: z.string() },
  async run(cairn, { sandbox }) {
    const box = await findSandbox(cairn, sandbox);
    await box.delete();
    return { deleted: box.id };
  },
});

export const sandboxTools = [
  listSandboxes,
  listImages,
  createSandbox,
  forkSandbox,
  startSandbox,
  deleteSandbox,
];
