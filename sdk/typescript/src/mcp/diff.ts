import { z } from "zod";

import { toBytes } from "../bytes.js";
import type { FileChange, GuestProcess } from "../records.js";
import { Excerpt, MAX_RESULT_BYTES, cut, fitting, offset } from "./bounds.js";
import { fileFacts, path } from "./files.js";
import { findSnapshot, sandbox, snapshot } from "./names.js";
import { tool } from "./tool.js";

const MAX_PROCESSES = 30;
const MAX_COMMAND_CHARACTERS = 200;

const version = z.object({ ...fileFacts, uid: z.int(), gid: z.int() }).nullable();
const change = z.object({
  path: z.string(),
  change: z.enum(["added", "modified", "deleted"]),
  before: version,
  after: version,
  patch: z.string().optional(),
  patch_truncated: z.boolean().optional(),
  patch_omitted: z.enum(["binary", "too_large"]).optional(),
});
const processes = z.object({
  count: z.int(),
  first: z.array(z.object({ pid: z.int(), command: z.string() })),
});

async function* shown(
  files: AsyncIterable<FileChange>,
  exclude: string[],
): AsyncGenerator<z.output<typeof change>, void> {
  for await (const file of files) {
    if (file.path.split("/").some((name) => name && exclude.includes(name))) continue;
    const patch = new Excerpt(MAX_RESULT_BYTES / 2).add(toBytes(file.patch ?? ""));
    yield change.parse({
      ...file,
      ...(patch.truncated && { patch: String(patch), patch_truncated: true }),
    });
  }
}

function summary(all: GuestProcess[]): z.output<typeof processes> {
  const first = all.slice(0, MAX_PROCESSES).map(({ pid, command }) => ({
    pid,
    command:
      command.length > MAX_COMMAND_CHARACTERS
        ? `${command.slice(0, MAX_COMMAND_CHARACTERS)}…`
        : command,
  }));
  return { count: all.length, first };
}

export const diffSnapshot = tool({
  name: "diff_snapshot",
  title: "See what changed",
  description:
    "Lists the files that were added, modified or deleted since a snapshot, by path, and the " +
    "processes that started or ended. It does not disturb the sandbox. If the list is long, " +
    "narrow it with `path` or `exclude`.",
  effect: "reads",
  input: {
    sandbox,
    snapshot,
    to: snapshot.optional().describe("Compares with this snapshot of it, and not the live sandbox"),
    path: path.optional().describe("Only this file or directory. By default the whole disk"),
    exclude: z
      .array(z.string())
      .default([])
      .describe('Names to leave out at any depth, such as "node_modules" or ".git"; no globs'),
    patch: z.boolean().default(false).describe("Adds a unified patch for each text file"),
    offset,
  },
  output: { files: z.array(change), started: processes, ended: processes, ...cut },
  async run(cairn, { sandbox, snapshot, to, exclude, offset, ...options }) {
    const idOf = async (snapshot: string) => (await findSnapshot(cairn, { sandbox, snapshot })).id;
    const diff = await cairn.snapshots.diff(await idOf(snapshot), {
      ...options,
      to: to && (await idOf(to)),
    });
    const [files, rest] = await fitting(shown(diff.files, exclude), offset);
    const { started, ended } = diff.processes;
    return { files, started: summary(started), ended: summary(ended), ...rest };
  },
});
