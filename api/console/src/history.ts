import type { Snapshot } from "cairn-sdk";

import { type Child, KeyedList, h, setText } from "./dom.js";
import { bytes, counted, duration, shortTime } from "./format.js";
import { drawRow } from "./graph.js";
import { icon } from "./icons.js";
import { type Row, layOut } from "./lanes.js";
import { goTo } from "./place.js";
import { type Scene, snapshotIn } from "./scene.js";

const NOW = "now";
const STEPS: Record<string, number | undefined> = {
  ArrowUp: -1,
  ArrowDown: 1,
  PageUp: -10,
  PageDown: 10,
  Home: -Infinity,
  End: Infinity,
};

interface Entry {
  row?: Row;
  lanes: number;
  /** The row of the sandbox as it is now has none. */
  snapshot?: Snapshot;
  parentName?: string;
}

function drawNow(headName?: string): Child[] {
  const since = headName ? `continues from ${headName}` : "no snapshot leads here";
  return [h("span", { class: "name" }, h("b", {}, "Now")), h("small", {}, since)];
}

function drawSnapshot(snapshot: Snapshot, parentName?: string): Child[] {
  const { name, pinned, damage, labels, origin } = snapshot;
  const chips = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return [
    h(
      "span",
      { class: "name" },
      h("bdi", { title: name }, name),
      pinned && h("span", { role: "img", "aria-label": "pinned", title: "Pinned" }, icon("pin")),
      damage && h("span", { class: "chip failed" }, "damaged"),
      h(
        "span",
        { class: "chips", title: chips.join("\n") },
        ...[...(origin === "scheduled" ? [origin] : []), ...chips].map((text) =>
          h("span", { class: "chip" }, text),
        ),
      ),
    ),
    h("small", {}, shortTime(snapshot.created_at)),
    h("span", { class: "size", title: "What it added to the store" }, bytes(snapshot.size_bytes)),
    h("small", { class: "pause" }, `${duration(snapshot.pause_ms)} pause`),
    parentName && h("span", { class: "unseen" }, `taken after ${parentName}`),
  ];
}

/** A sandbox's snapshots as a branching list, newest first, under a row for the present. */
export class History {
  readonly element: HTMLElement;
  readonly #summary = h("small");
  readonly #list = h("div", { role: "listbox", tabindex: 0, "aria-label": "History" });
  readonly #hint = h(
    "p",
    { class: "hint" },
    "No snapshots yet. A snapshot saves the disk and the memory, running processes included.",
  );
  readonly #rows = new KeyedList<Entry>(
    this.#list,
    (id) => {
      const option = h("div", { role: "option", id: `row-${id}` });
      option.addEventListener("click", () => this.#select(id));
      return option;
    },
    ({ row, lanes, snapshot, parentName }) => [
      row && drawRow(row, lanes, !snapshot),
      ...(snapshot ? drawSnapshot(snapshot, parentName) : drawNow(parentName)),
    ],
  );
  #drawn?: Snapshot[];
  #selectedId?: string;

  constructor(private readonly scene: Scene) {
    this.element = h(
      "section",
      { class: "history" },
      h("header", {}, h("h2", {}, "History"), this.#summary),
      this.#list,
      this.#hint,
    );
    this.#list.addEventListener("keydown", (event) => this.#move(event));
  }

  focus(): void {
    this.#list.focus();
  }

  update(): void {
    if (this.#drawn !== this.scene.snapshots) this.#draw();
    const id = this.scene.selected?.id ?? NOW;
    if (id === this.#selectedId) return;

    this.#selectedId = id;
    this.#rows.mark(id, "aria-selected", "true");
    this.#list.setAttribute("aria-activedescendant", `row-${id}`);
    this.#rows.get(id)?.scrollIntoView({ block: "nearest" });
  }

  #draw(): void {
    const snapshots = (this.#drawn = this.scene.snapshots);
    const names = new Map(snapshots.map(({ id, name }) => [id, name]));
    const head = snapshotIn(this.scene, this.scene.sandbox.record.head_snapshot_id);
    const nodes = [
      { id: NOW, parent: head?.id ?? null, snapshot: undefined },
      ...snapshots.map((snapshot) => ({ id: snapshot.id, parent: snapshot.parent_id, snapshot })),
    ];
    const rows = layOut(nodes);
    const lanes = 1 + rows.reduce((most, { lane }) => Math.max(most, lane), 0);
    this.#rows.show(
      new Map(
        nodes.map(({ id, parent, snapshot }, index) => [
          id,
          { row: rows[index], lanes, snapshot, parentName: names.get(parent ?? "") },
        ]),
      ),
    );

    this.#hint.hidden = snapshots.length > 0;
    setText(this.#summary, counted(snapshots.length, "snapshot"));
  }

  #select(id: string): void {
    goTo({ sandbox: this.scene.sandbox.id, snapshot: id === NOW ? undefined : id });
  }

  #move(event: KeyboardEvent): void {
    const step = STEPS[event.key];
    if (!step || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();

    const ids = [NOW, ...this.scene.snapshots.map(({ id }) => id)];
    const index = ids.indexOf(this.#selectedId ?? NOW) + step;
    this.#select(ids[Math.min(Math.max(index, 0), ids.length - 1)] ?? NOW);
  }
}
