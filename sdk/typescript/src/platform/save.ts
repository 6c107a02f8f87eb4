import { open, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

import { type Chunks, randomHex } from "../bytes.js";
import { CairnError } from "../errors.js";

/** A rename would replace a link or a device, rather than write to it. */
async function targetOf(path: string): Promise<string> {
  const found = await stat(path).catch(() => undefined);
  if (!found) return path;
  if (found.isFile()) return realpath(path);
  throw new CairnError(0, "invalid_request", `${JSON.stringify(path)} is not a regular file`);
}

export async function saveFile(path: string, download: () => Promise<Chunks>): Promise<number> {
  const target = await targetOf(path);
  const part = join(dirname(target), `.cairn-${randomHex(8)}.part`);
  const file = await open(part, "wx", 0o600);
  try {
    await writeFile(file, await download());
    await file.sync();
    const { size } = await file.stat();
    await rename(part, target);
    return size;
  } finally {
    await file.close();
    await rm(part, { force: true });
  }
}
