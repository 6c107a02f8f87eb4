import type { Sandbox, SandboxInfo } from "cairn-sdk";

import { exportArchive, importArchive } from "./archives.js";
import { block, button, relabel, showStatus } from "./controls.js";
import { h, setText } from "./dom.js";
import { bytes, counted, sentence } from "./format.js";
import { History } from "./history.js";
import { Inspector } from "./inspector.js";
import { forkSandbox } from "./new-sandbox.js";
import { currentPlace } from "./place.js";
import { deleteSandbox, startOrStop } from "./sandbox-actions.js";
import { type Scene, snapshotIn, unlessRunning, unlessSettled } from "./scene.js";
import { takeSnapshot } from "./snapshot-actions.js";
import { loading } from "./states.js";
import type { Terminals } from "./terminal.js";
import type { Workspace } from "./workspace.js";

function sizeOf({ vcpus, ram_mb, disk_gb }: SandboxInfo): string {
  const memory = bytes(ram_mb * 2 ** 20);
  return `${counted(vcpus, "vCPU")} · ${memory} RAM · ${bytes(disk_gb * 2 ** 30)} disk`;
}

/** One sandbox: what can be done to it, its history, and the inspector. */
export class SandboxView {
  readonly element: HTMLElement;
  readonly #scene: Scene;
  readonly #status = h("span", { role: "status" });
  readonly #reason = h("p", { class: "banner" });
  readonly #loading = loading("Loading snapshots…");
  readonly #panes: HTMLElement;
  readonly #history: History;
  readonly #inspector: Inspector;
  readonly #buttons;

  constructor(workspace: Workspace, sandbox: Sandbox, terminals: Terminals) {
    const scene = (this.#scene = { workspace, sandbox, snapshots: [] });
    this.#history = new History(scene);
    this.#inspector = new Inspector(scene, () => this.#history.focus());
    this.#panes = h("div", { class: "panes" }, this.#history.element, this.#inspector.element);
    this.#buttons = {
      snapshot: button("Snapshot", () => takeSnapshot(scene), {
        icon: "snapshot",
        look: "primary",
      }),
      terminal: button("Terminal", () => terminals.open(scene.sandbox), { icon: "terminal" }),
      fork: button("Fork", () => forkSandbox(scene), { icon: "fork" }),
      power: button("", () => startOrStop(scene)),
      export: button("Export", () => exportArchive(scene), { icon: "download" }),
      import: button("Import", () => importArchive(scene), { icon: "upload" }),
      delete: button("Delete sandbox", () => deleteSandbox(scene), {
        icon: "trash",
        look: "compact",
      }),
    };

    const actions = { class: "actions", role: "group", "aria-label": "Sandbox actions" };
    this.element = h(
      "div",
      { class: "sandbox" },
      h(
        "header",
        {},
        h(
          "div",
          { class: "title" },
          h("h1", {}, sandbox.name),
          this.#status,
          h("p", {}, sizeOf(sandbox.record)),
        ),
        workspace.canAct && h("div", actions, ...Object.values(this.#buttons)),
      ),
      this.#reason,
      this.#loading,
      this.#panes,
    );
  }

  update(sandbox: Sandbox): void {
    const scene = this.#scene;
    const snapshots = scene.workspace.snapshotsOf(sandbox.id);
    scene.sandbox = sandbox;
    scene.snapshots = snapshots ?? [];
    scene.selected = snapshotIn(scene, currentPlace().snapshot);

    const reason = sandbox.record.status_reason;
    showStatus(this.#status, sandbox.status);
    setText(this.#reason, reason ? sentence(reason) : "");
    this.#reason.classList.toggle("failed", sandbox.status === "error");
    this.#updateButtons();

    this.#loading.hidden = Boolean(snapshots ?? scene.workspace.failure);
    this.#panes.hidden = !snapshots;
    if (!snapshots) return;
    this.#history.update();
    this.#inspector.update();
  }

  close(): void {
    this.#inspector.close();
  }

  #updateButtons(): void {
    const scene = this.#scene;
    const { snapshot, terminal, fork, power, export: save, import: load } = this.#buttons;
    for (const each of [snapshot, fork, save]) block(each, unlessSettled(scene));
    for (const each of [terminal, load]) block(each, unlessRunning(scene));

    const { status } = scene.sandbox;
    const isUp = status === "running" || status === "stopping";
    relabel(power, isUp ? "Stop" : "Start", isUp ? "stop" : "start");
    block(power, status !== "error" && unlessSettled(scene));
  }
}
