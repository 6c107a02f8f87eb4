import type { Snapshot } from "cairn-sdk";

import { checkbox, field, textInput } from "./controls.js";
import { ask, paragraph } from "./dialog.js";
import { h } from "./dom.js";
import { download } from "./download.js";
import { announce } from "./notices.js";
import type { Scene } from "./scene.js";
import { offerSnapshot } from "./snapshot-actions.js";

export function archivePicker(required: boolean): HTMLInputElement {
  return h("input", { type: "file", accept: ".gz,.tgz,application/gzip", required });
}

/** Of a snapshot, or else of the sandbox as it is now. */
export function exportArchive(scene: Scene, snapshot?: Snapshot): Promise<boolean> {
  const { name } = scene.sandbox;
  const fileName = `${snapshot ? `${name}-${snapshot.name}` : name}.tar.gz`;
  const exclude = textInput({ placeholder: "node_modules, .git" });
  const [wholeField, whole] = checkbox("Include the files that are still the image’s");
  const [sessionField, session] = checkbox("Include the directory and environment", true);

  return ask({
    title: `Export ${snapshot?.name ?? name}`,
    body: [
      paragraph("Downloads its files, without its memory, as a .tar.gz that any tar can read."),
      field("Leave out", exclude, "Names of files or directories, separated by commas"),
      sessionField,
      wholeField,
    ],
    confirm: "Download",
    async work() {
      const names = exclude.value.split(",").flatMap((each) => each.trim() || []);
      // The browser would report the daemon's refusal only as a failed download.
      const wrong = names.find((each) => /\/|^\.\.?$/.test(each));
      if (wrong) throw new Error(`“${wrong}” is a path. Give a name, such as node_modules.`);

      const query = [
        ...names.map((each) => ["exclude", each]),
        ["whole_root", String(whole.checked)],
        ["metadata", String(session.checked)],
      ];
      await download(scene, snapshot, "archive", query, fileName);
      announce(`Your browser is downloading ${fileName}.`);
    },
  });
}

export function importArchive(scene: Scene): Promise<boolean> {
  const { sandbox, workspace } = scene;
  const picker = archivePicker(true);
  const safety = offerSnapshot(scene, "before-import");

  return ask({
    title: `Import into ${sandbox.name}`,
    body: [
      paragraph(
        "Restores the files of an exported .tar.gz, over any with the same paths, and its ",
        "directory and environment. Other files stay.",
      ),
      field("Archive", picker),
      safety.field,
    ],
    confirm: "Import",
    async work() {
      const file = picker.files?.[0];
      if (!file) return;
      await safety.take();
      await sandbox.importSnapshot(file);
      await workspace.refreshFiles();
      announce(`Imported ${file.name}.`);
    },
  });
}
