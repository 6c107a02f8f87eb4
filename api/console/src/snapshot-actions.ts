import type { FileChange, Snapshot } from "cairn-sdk";

import { checkbox, field, textInput } from "./controls.js";
import { ask, paragraph } from "./dialog.js";
import { type Child, h } from "./dom.js";
import { counted, duration } from "./format.js";
import { announce } from "./notices.js";
import { currentPlace, goTo } from "./place.js";
import { askToDelete } from "./sandbox-actions.js";
import { type Scene, unlessRunning, unlessSettled } from "./scene.js";

function labelsField(labels: Snapshot["labels"]): [HTMLElement, () => Snapshot["labels"]] {
  const area = h("textarea", { rows: 3, spellcheck: "false" });
  area.value = Object.entries(labels)
    .map((pair) => pair.join("="))
    .join("\n");
  const parse = (line: string): [string, string] => {
    const cut = line.indexOf("=");
    if (cut < 0) throw new Error(`The label “${line}” is not KEY=VALUE.`);
    return [line.slice(0, cut).trim(), line.slice(cut + 1)];
  };
  const read = (): Snapshot["labels"] =>
    Object.fromEntries(
      area.value.split("\n").flatMap((line) => (line.trim() ? [parse(line)] : [])),
    );
  return [field("Labels", area, "One KEY=VALUE on each line"), read];
}

/** Unless the user has gone to another sandbox meanwhile. */
function select({ sandbox }: Scene, snapshot?: Snapshot): void {
  if (currentPlace().sandbox === sandbox.id) goTo({ sandbox: sandbox.id, snapshot: snapshot?.id });
}

/** The offer of a way back, for a dialog that overwrites the present. */
export function offerSnapshot(scene: Scene, stem: string): { field: Child; take(): Promise<void> } {
  const taken = new Set(scene.snapshots.map(({ name }) => name));
  let name = stem;
  for (let number = 2; taken.has(name); number++) name = `${stem}-${number}`;

  const possible = !unlessSettled(scene);
  // Such a rule could delete the very snapshot that is about to be restored.
  const displaces = scene.sandbox.record.retention?.include_named;
  const warning = displaces ? ". This sandbox’s retention may then delete older ones" : "";
  const label = `Take a snapshot first, as “${name}”${warning}`;
  const [element, box] = checkbox(label, possible && !displaces);
  return {
    field: possible && element,
    async take() {
      if (!box.checked) return;
      await scene.sandbox.snapshot(name);
      // If what follows fails, another try needs no second one.
      box.checked = false;
      element.hidden = true;
    },
  };
}

export function takeSnapshot(scene: Scene): Promise<boolean> {
  const name = textInput();
  const [labels, readLabels] = labelsField({});
  const [pinField, pin] = checkbox("Pin it, so that it is kept");
  return ask({
    title: `Snapshot ${scene.sandbox.name}`,
    body: [field("Name", name, "Optional"), labels, pinField],
    confirm: "Take snapshot",
    async work() {
      const tags = { labels: readLabels(), pinned: pin.checked };
      const snapshot = await scene.sandbox.snapshot(name.value || undefined, tags);
      await scene.workspace.refresh();
      select(scene, snapshot);
      announce(`Took ${snapshot.name}, with a pause of ${duration(snapshot.pause_ms)}.`);
    },
  });
}

export function restoreSnapshot(scene: Scene, snapshot: Snapshot): Promise<boolean> {
  const safety = offerSnapshot(scene, "before-restore");
  return ask({
    title: `Restore ${snapshot.name}?`,
    body: [
      paragraph(
        `The files, memory and processes of ${scene.sandbox.name} go back to this snapshot. `,
        "What no snapshot holds is lost, and open terminals end. Newer snapshots stay.",
      ),
      safety.field,
    ],
    confirm: "Restore",
    destroys: true,
    async work() {
      await safety.take();
      await scene.sandbox.restore(snapshot);
      await scene.workspace.refreshFiles();
      announce(`Restored ${snapshot.name}.`);
    },
  });
}

export function restorePath(
  scene: Scene,
  snapshot: Snapshot,
  file: Pick<FileChange, "path" | "path_base64">,
): Promise<boolean> {
  const reason = unlessRunning(scene);
  if (reason) throw new Error(reason);

  const { workspace } = scene;
  const safety = offerSnapshot(scene, "before-restore");
  return ask({
    title: "Restore this path?",
    body: [
      paragraph(h("code", {}, file.path)),
      paragraph(
        `It becomes as it is in “${snapshot.name}”. If it is a directory, what was added under `,
        "it is removed. The rest of the sandbox stays as it is.",
      ),
      safety.field,
    ],
    confirm: "Restore path",
    destroys: true,
    async work() {
      await safety.take();
      const { restored, removed } = await workspace.cairn.snapshots
        .files(snapshot.id)
        .restore(file);
      await workspace.refreshFiles();
      announce(`Restored ${counted(restored, "path")}${removed ? ` and removed ${removed}` : ""}.`);
    },
  });
}

export async function togglePin({ workspace }: Scene, { id, pinned }: Snapshot): Promise<void> {
  await workspace.cairn.snapshots.update(id, { pinned: !pinned });
  await workspace.refresh();
}

export function editLabels({ workspace }: Scene, snapshot: Snapshot): Promise<boolean> {
  const [labels, readLabels] = labelsField(snapshot.labels);
  return ask({
    title: `Label ${snapshot.name}`,
    body: [labels],
    confirm: "Save",
    async work() {
      await workspace.cairn.snapshots.update(snapshot.id, { labels: readLabels() });
      await workspace.refresh();
    },
  });
}

export function deleteSnapshot(scene: Scene, snapshot: Snapshot): Promise<boolean> {
  const body = [paragraph("This deletes the snapshot for good. The sandbox and the others stay.")];
  return askToDelete({ title: `Delete ${snapshot.name}?`, body }, [snapshot], async (force) => {
    const neighbour =
      scene.snapshots[scene.snapshots.findIndex(({ id }) => id === snapshot.id) + 1];
    await scene.workspace.cairn.snapshots.delete(snapshot.id, { force });
    select(scene, neighbour);
    await scene.workspace.refresh();
    announce(`Deleted ${snapshot.name}.`);
  });
}
