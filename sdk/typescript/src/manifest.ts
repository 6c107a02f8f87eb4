import { type Data, checkData, chunksOf } from "./bytes.js";
import { gunzip } from "./gunzip.js";
import type { Manifest } from "./records.js";
import { findFile } from "./tar.js";

/** With a leading slash, it is one of the box's own files. */
function isManifest(name: string): boolean {
  const parts = name.split("/").filter((part) => part && part !== ".");
  return !name.startsWith("/") && parts.join("/") === "lifo-snapshot.json";
}

function parse(json: Uint8Array): Manifest | null {
  try {
    const value: unknown = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(json));
    return typeof value === "object" && !Array.isArray(value) ? (value as Manifest | null) : null;
  } catch {
    return null;
  }
}

/**
 * Gives an archive's manifest, or null if it has none that is a JSON object. It needs no daemon,
 * and cancels a stream as soon as it has the answer.
 */
export async function readSnapshotMetadata(archive: Data): Promise<Manifest | null> {
  checkData(archive);
  const tar = gunzip(chunksOf(archive));
  try {
    const json = await findFile(tar, isManifest);
    return json ? parse(json) : null;
  } finally {
    await tar.return();
  }
}
