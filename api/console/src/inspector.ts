import type { Snapshot } from "cairn-sdk";

import { exportArchive } from "./archives.js";
import { Changes } from "./changes.js";
import { block, button, relabel } from "./controls.js";
import { Details } from "./details.js";
import { h, setAttributes, setChildren, setText } from "./dom.js";
import { FileBrowser } from "./files.js";
import { sentence } from "./format.js";
import { forkSandbox } from "./new-sandbox.js";
import { type Panel, type Scene, unlessSound } from "./scene.js";
import { deleteSnapshot, editLabels, restoreSnapshot, togglePin } from "./snapshot-actions.js";

const TABS = ["Changes", "Files", "Details"] as const;
type Tab = (typeof TABS)[number];

/** The selected snapshot, or the sandbox as it is now: what can be done with it, and its tabs. */
export class Inspector {
  readonly element: HTMLElement;
  readonly #title = h("h2", { id: "selection" });
  readonly #damage = h("p", { class: "banner failed" });
  readonly #actions = h("div", { class: "actions", role: "group" });
  readonly #holder = h("div", { class: "panel", id: "panel", role: "tabpanel", tabindex: -1 });
  readonly #tabs: Map<Tab, HTMLElement>;
  readonly #buttons;
  /** Outlasts a selection, so that one path can be followed through the history. */
  readonly #cursor: { path?: string } = {};
  #tab: Tab;
  #panel?: { key: string; view: Panel; life: AbortController };

  constructor(
    private readonly scene: Scene,
    focusHistory: () => void,
  ) {
    const { canAct } = scene.workspace;
    const act = (work: (scene: Scene, snapshot: Snapshot) => unknown) => () =>
      scene.selected && work(scene, scene.selected);
    const remove = act(async (_, snapshot) => {
      if (await deleteSnapshot(scene, snapshot)) focusHistory();
    });
    this.#buttons = {
      restore: button("Restore", act(restoreSnapshot), { icon: "restore" }),
      fork: button("Fork from here", act(forkSandbox), { icon: "fork" }),
      export: button("Export snapshot", act(exportArchive), { icon: "download", look: "compact" }),
      pin: button("", act(togglePin), { look: "compact" }),
      labels: button("Edit labels", act(editLabels), { icon: "label", look: "compact" }),
      delete: button("Delete snapshot", remove, { icon: "trash", look: "compact" }),
    };
    this.#actions.ariaLabel = "Snapshot actions";
    this.#actions.append(...Object.values(this.#buttons));

    // A read-only key sees records, and nothing of what is in a sandbox.
    this.#tab = canAct ? "Changes" : "Details";
    this.#tabs = new Map(TABS.map((name) => [name, this.#makeTab(name)]));
    this.element = h(
      "section",
      { class: "inspector", "aria-labelledby": "selection", tabindex: -1 },
      h("header", {}, this.#title, canAct && this.#actions),
      this.#damage,
      canAct && h("div", { role: "tablist", "aria-label": "Views" }, ...this.#tabs.values()),
      this.#holder,
    );
  }

  update(): void {
    const { selected } = this.scene;
    const { restore, fork, export: save, pin } = this.#buttons;
    setText(this.#title, selected?.name ?? "Now");
    setText(this.#damage, selected?.damage ? `Damaged. ${sentence(selected.damage)}` : "");
    this.#actions.hidden = !selected;
    for (const each of [restore, fork, save]) block(each, unlessSound(this.scene));
    relabel(pin, selected?.pinned ? "Unpin" : "Pin", "pin");
    pin.classList.toggle("on", Boolean(selected?.pinned));

    for (const [name, tab] of this.#tabs) {
      const isOpen = name === this.#tab;
      setAttributes(tab, { "aria-selected": String(isOpen), tabindex: isOpen ? 0 : -1 });
    }
    this.#updatePanel(`${this.#tab} ${selected?.id ?? ""}`);
  }

  close(): void {
    this.#panel?.life.abort();
  }

  #updatePanel(key: string): void {
    if (this.#panel?.key !== key) {
      this.close();
      const life = new AbortController();
      this.#panel = { key, life, view: this.#makePanel(life.signal) };
      this.#holder.ariaLabel = this.#tab;
      setChildren(this.#holder, this.#panel.view.element);
    }
    this.#panel.view.update();
  }

  #makePanel(life: AbortSignal): Panel {
    switch (this.#tab) {
      case "Changes":
        return new Changes(this.scene, life);
      case "Files":
        return new FileBrowser(this.scene, life, this.#cursor);
      case "Details":
        return new Details(this.scene);
    }
  }

  #makeTab(name: Tab): HTMLElement {
    const tab = h("button", { role: "tab", "aria-controls": "panel" }, name);
    const open = (wanted: Tab): void => {
      this.#tab = wanted;
      this.update();
      this.#tabs.get(wanted)?.focus();
    };
    tab.addEventListener("click", () => open(name));
    tab.addEventListener("keydown", ({ key, altKey }) => {
      const step = Number(key === "ArrowRight") - Number(key === "ArrowLeft");
      if (step && !altKey) open(TABS.at((TABS.indexOf(name) + step) % TABS.length) ?? name);
    });
    return tab;
  }
}
