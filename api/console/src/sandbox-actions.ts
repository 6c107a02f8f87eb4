import type { Snapshot } from "cairn-sdk";

import { type Question, ask, paragraph } from "./dialog.js";
import { counted } from "./format.js";
import { announce } from "./notices.js";
import { goTo } from "./place.js";
import type { Scene } from "./scene.js";

const PINS_NAMED = 5;

export async function startOrStop({ sandbox, workspace }: Scene): Promise<void> {
  await (sandbox.status === "running" ? sandbox.stop() : sandbox.start());
  await workspace.refresh();
}

/** If any of the snapshots that would go is pinned, asks a second time. */
export async function askToDelete(
  question: Omit<Question, "confirm" | "work">,
  going: Snapshot[],
  remove: (force: boolean) => Promise<void>,
): Promise<boolean> {
  const first = { ...question, confirm: "Delete", destroys: true };
  const pins = going.filter(({ pinned }) => pinned).map(({ name }) => `“${name}”`);
  if (!pins.length) return ask({ ...first, work: () => remove(false) });
  if (!(await ask(first))) return false;

  const rest = pins.length > PINS_NAMED ? ` and ${pins.length - PINS_NAMED} more` : "";
  return ask({
    title: `Delete ${counted(pins.length, "pinned snapshot")}?`,
    body: [paragraph(`Someone pinned ${pins.slice(0, PINS_NAMED).join(", ")}${rest} to keep.`)],
    confirm: "Delete anyway",
    destroys: true,
    work: () => remove(true),
  });
}

export function deleteSandbox({ sandbox, snapshots, workspace }: Scene): Promise<boolean> {
  const also = snapshots.length ? ` and its ${counted(snapshots.length, "snapshot")}` : "";
  const body = [paragraph(`This deletes the sandbox${also} for good. Its forks go on.`)];
  return askToDelete({ title: `Delete ${sandbox.name}?`, body }, snapshots, async (force) => {
    await sandbox.delete({ force });
    await workspace.refresh();
    goTo({});
    announce(`Deleted ${sandbox.name}.`);
  });
}
