// The ways to make a sandbox.

import { type CreateOptions, type Sandbox, type Snapshot, readSnapshotMetadata } from "cairn-sdk";

import { archivePicker } from "./archives.js";
import { checkbox, field, textInput } from "./controls.js";
import { ask, paragraph } from "./dialog.js";
import { h } from "./dom.js";
import { announce } from "./notices.js";
import { goTo } from "./place.js";
import type { Scene } from "./scene.js";
import type { Workspace } from "./workspace.js";

const NAME_HINT = "Optional. Lowercase letters, digits and hyphens";

function numberInput(min: number, placeholder: number): HTMLInputElement {
  return h("input", { type: "number", min, placeholder });
}

function numberIn(input: HTMLInputElement): number | undefined {
  return input.value ? input.valueAsNumber : undefined;
}

async function open(workspace: Workspace, { id, name }: Sandbox): Promise<void> {
  await workspace.refresh();
  goTo({ sandbox: id });
  announce(`${name} is running.`);
}

/** A sandbox that its archive could not fill is not left behind. */
async function createFrom(
  { cairn }: Workspace,
  file: File,
  options: CreateOptions,
): Promise<Sandbox> {
  const saved = (await readSnapshotMetadata(file))?.image;
  const image = options.image ?? (typeof saved === "string" ? saved : undefined);
  const sandbox = await cairn.sandboxes.create({ ...options, image });
  try {
    await sandbox.importSnapshot(file, { applyDeletions: image === saved });
  } catch (error) {
    await sandbox.delete();
    throw error;
  }
  return sandbox;
}

export async function createSandbox(workspace: Workspace): Promise<boolean> {
  const { cairn } = workspace;
  const name = textInput();
  const [vcpus, ram, disk] = [numberInput(1, 2), numberInput(256, 4096), numberInput(1, 50)];
  const picker = archivePicker(false);
  const [offlineField, offline] = checkbox("Give it no network");
  const images = await cairn.images.list();
  const image = h(
    "select",
    {},
    h("option", { value: "" }, "The file’s, or else the default"),
    ...images.map((each) => h("option", { value: each.name }, each.name)),
  );

  return ask({
    title: "New sandbox",
    body: [
      field("Name", name, NAME_HINT),
      field("Image", image),
      h(
        "div",
        { class: "row" },
        field("vCPUs", vcpus),
        field("RAM (MiB)", ram),
        field("Disk (GiB)", disk),
      ),
      offlineField,
      field("Restore from a file", picker, "Optional. An exported .tar.gz"),
      paragraph(h("small", {}, "The first sandbox of an image and size can take minutes.")),
    ],
    confirm: "Create",
    async work() {
      const options = {
        name: name.value || undefined,
        image: image.value || undefined,
        vcpus: numberIn(vcpus),
        ramMb: numberIn(ram),
        diskGb: numberIn(disk),
        network: offline.checked ? ("none" as const) : undefined,
      };
      const file = picker.files?.[0];
      const made = file ? createFrom(workspace, file, options) : cairn.sandboxes.create(options);
      await open(workspace, await made);
    },
  });
}

/** From a snapshot, or else from the sandbox as it is now. */
export function forkSandbox({ workspace, sandbox }: Scene, from?: Snapshot): Promise<boolean> {
  const input = textInput();
  return ask({
    title: from ? `Fork from ${from.name}` : `Fork ${sandbox.name}`,
    body: [
      paragraph("Starts a new sandbox with the same files, memory and running processes."),
      field("Name", input, NAME_HINT),
    ],
    confirm: "Fork",
    async work() {
      const name = input.value || undefined;
      const made = from
        ? workspace.cairn.sandboxes.create({ snapshotId: from.id, name })
        : sandbox.fork({ name });
      await open(workspace, await made);
    },
  });
}
