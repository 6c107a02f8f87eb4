import type { Snapshot } from "cairn-sdk";

import { h } from "./dom.js";
import type { Scene } from "./scene.js";
import { baseUrl } from "./sign-in.js";

/**
 * Has the browser fetch a route of the snapshot, or else of the sandbox, by a ticket. So a
 * download of any size goes straight to the disk, and outlasts the page.
 */
export async function download(
  { workspace, sandbox }: Scene,
  snapshot: Snapshot | undefined,
  route: "archive" | "files",
  query: string[][],
  fileName: string,
): Promise<void> {
  const owner = snapshot ? `v1/snapshots/${snapshot.id}` : `v1/sandboxes/${sandbox.id}`;
  const { ticket } = await workspace.cairn.request<{ ticket: string }>("POST", `${owner}/tickets`);
  const search = new URLSearchParams([...query, ["ticket", ticket]]).toString();
  h("a", { href: `${baseUrl}${owner}/${route}?${search}`, download: fileName }).click();
}
