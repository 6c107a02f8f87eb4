// Agents remember names better than ids. An id always wins over a name that looks like one.

import { z } from "zod";

import type { Cairn } from "../client.js";
import { CairnError } from "../errors.js";
import type { Snapshot } from "../records.js";
import type { Sandbox } from "../sandbox.js";

const MAX_SUGGESTIONS = 20;

export const sandbox = z.string().describe("The sandbox's name or id");
export const snapshot = z.string().describe("The name or id of one of that sandbox's snapshots");

function pick<T extends { id: string; name: string }>(kind: string, all: T[], wanted: string): T {
  const byId = all.filter((each) => each.id === wanted);
  const matches = byId.length ? byId : all.filter((each) => each.name === wanted.normalize());
  const [match, rival] = matches;
  if (match && !rival) return match;

  const candidates = match ? matches : all;
  const shown = candidates.slice(0, MAX_SUGGESTIONS).map(({ id, name }) => `${name} (${id})`);
  if (candidates.length > shown.length) shown.push("and more");
  const choices = shown.join(", ") || "none";
  throw match
    ? new CairnError(
        0,
        "ambiguous_name",
        `"${wanted}" names more than one ${kind}; give an id: ${choices}`,
      )
    : new CairnError(
        404,
        "not_found",
        `there is no ${kind} "${wanted}"; the choices are: ${choices}`,
      );
}

export async function findSandbox(cairn: Cairn, wanted: string): Promise<Sandbox> {
  return wanted.startsWith("sbx_")
    ? cairn.sandboxes.get(wanted)
    : pick("sandbox", await cairn.sandboxes.list(), wanted);
}

/** Looks only among that sandbox's own, so that a stray id cannot roll back another. */
export async function findSnapshot(
  cairn: Cairn,
  wanted: { sandbox: string; snapshot: string },
): Promise<Snapshot> {
  const owner = await findSandbox(cairn, wanted.sandbox);
  return pick(`snapshot of ${owner.name}`, await owner.snapshots(), wanted.snapshot);
}
