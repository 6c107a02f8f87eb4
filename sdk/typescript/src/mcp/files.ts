import { z } from "zod";

import { chunksOf } from "../bytes.js";
import type { Cairn } from "../client.js";
import { CairnError } from "../errors.js";
import type { ReadableFiles } from "../files.js";
import { MAX_RESULT_BYTES, cut, cutAt, fitting, offset } from "./bounds.js";
import { findSandbox, findSnapshot, sandbox, snapshot } from "./names.js";
import { tool } from "./tool.js";

export const path = z.string().min(1).describe("Absolute, or relative to the sandbox's cwd");

export const fileFacts = {
  type: z.enum(["file", "directory", "symlink", "other"]),
  size: z.int(),
  mode: z.string(),
  target: z.string().optional(),
};

const encoding = z.enum(["utf8", "base64"]).default("utf8").describe("base64 for binary files");
const source = {
  sandbox,
  snapshot: snapshot.optional().describe("Reads this snapshot of it, and not the live sandbox"),
};

async function filesOf(cairn: Cairn, sandbox: string, snapshot?: string): Promise<ReadableFiles> {
  return snapshot === undefined
    ? (await findSandbox(cairn, sandbox)).files
    : cairn.snapshots.files((await findSnapshot(cairn, { sandbox, snapshot })).id);
}

/** Reads no further than it must. */
async function slice(
  stream: ReadableStream<Uint8Array>,
  start: number,
  end: number,
): Promise<Buffer> {
  const parts = [];
  let at = 0;
  for await (const chunk of chunksOf(stream)) {
    if (at + chunk.length > start) parts.push(chunk.subarray(Math.max(start - at, 0), end - at));
    if ((at += chunk.length) >= end) break;
  }
  return Buffer.concat(parts);
}

/** With `more` to come, a character that is cut in two is left for the next read. */
function textOf(bytes: Buffer, more: boolean): string | undefined {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  try {
    return bytes.includes(0) ? undefined : decoder.decode(bytes, { stream: more });
  } catch {
    return undefined;
  }
}

const readFile = tool({
  name: "read_file",
  title: "Read a file",
  description:
    "Reads a file of a running sandbox, or as it was in a snapshot, without restoring. A large " +
    "file comes in parts.",
  effect: "reads",
  input: { ...source, path, encoding, offset: offset.describe("The byte to start at") },
  output: { content: z.string(), size: z.int().describe("Of the whole file, in bytes"), ...cut },
  async run(cairn, { sandbox, snapshot, path, encoding, offset }) {
    const files = await filesOf(cairn, sandbox, snapshot);
    const { size } = await files.stat(path, { follow: true });
    const room = encoding === "base64" ? (MAX_RESULT_BYTES / 4) * 3 : MAX_RESULT_BYTES;
    // Files in /proc have no size, so one more byte tells whether there is a rest.
    const read = await slice(await files.readStream(path), offset, offset + room + 1);
    const [bytes, more] = [read.subarray(0, room), read.length > room];

    const content = encoding === "base64" ? bytes.toString("base64") : textOf(bytes, more);
    if (content === undefined) {
      const problem = `${path} (${size} bytes) is not UTF-8 text from byte ${offset} on`;
      throw new CairnError(0, "binary_file", `${problem}; read it with encoding "base64"`);
    }
    return { content, size, ...(more && cutAt(offset + Buffer.byteLength(content, encoding))) };
  },
});

const writeFile = tool({
  name: "write_file",
  title: "Write a file",
  description:
    "Creates or replaces a whole file in a running sandbox, in one step, and makes any missing " +
    "parent directories.",
  effect: "replaces",
  input: {
    sandbox,
    path,
    content: z.string(),
    encoding,
    mode: z.string().optional().describe('In octal, such as "755". By default unchanged, or 644'),
  },
  output: { size: z.int() },
  async run(cairn, { sandbox, path, content, encoding, mode }) {
    // Buffer would skip what it cannot decode, and so write other bytes than were meant.
    if (encoding === "base64" && !z.base64().safeParse(content.replace(/\s/g, "")).success) {
      throw new CairnError(0, "invalid_request", "the content is not base64");
    }
    const bytes = Buffer.from(content, encoding);
    await (await findSandbox(cairn, sandbox)).files.write(path, bytes, { mode });
    return { size: bytes.length };
  },
});

const listDirectory = tool({
  name: "list_directory",
  title: "List a directory",
  description: "Lists one directory of a running sandbox, or as it was in a snapshot, by name.",
  effect: "reads",
  input: { ...source, path: path.default("."), offset },
  output: { entries: z.array(z.object({ name: z.string(), ...fileFacts })), ...cut },
  async run(cairn, { sandbox, snapshot, path, offset }) {
    const files = await filesOf(cairn, sandbox, snapshot);
    const [entries, rest] = await fitting(await files.entries(path), offset);
    return { entries, ...rest };
  },
});

export const fileTools = [readFile, writeFile, listDirectory];
