import type { Diff, FileChange, FileVersion, GuestProcess, Snapshot } from "cairn-sdk";

import { button, form, textInput } from "./controls.js";
import { type Child, KeyedList, h } from "./dom.js";
import { bytes } from "./format.js";
import { drawPatch, tally } from "./patch.js";
import { type Panel, type Scene, snapshotIn } from "./scene.js";
import { restorePath } from "./snapshot-actions.js";
import { Slot, empty, paged } from "./states.js";
import { inTurn } from "./time.js";

const NOW = "now";
const FILES_AT_ONCE = 100;
const PROCESSES_AT_ONCE = 10;
/** Patches start open until they add up to this. */
const OPEN_CHARACTERS = 6000;
const OMITTED = {
  binary: "A binary file, so there is no patch.",
  too_large: "Too large for a patch.",
};

/** A side that is left out is the sandbox as it is now. */
interface Span {
  from: Snapshot;
  to?: Snapshot;
}

const TRAITS: Record<string, (version: FileVersion) => string | undefined> = {
  type: ({ type }) => type,
  size: ({ type, size }) => (type === "file" ? bytes(size) : undefined),
  mode: ({ mode }) => mode,
  owner: ({ uid, gid }) => `${uid}:${gid}`,
  target: ({ target }) => target,
};

/** Such as "size 1 KiB → 2 KiB · mode 644". */
function traitsOf({ before, after }: FileChange): string {
  return Object.entries(TRAITS)
    .flatMap(([name, read]) => {
      const values = new Set([before, after].flatMap((side) => (side && read(side)) ?? []));
      const isTelling = values.size > (name === "type" ? 1 : 0);
      return isTelling ? `${name} ${[...values].join(" → ")}` : [];
    })
    .join(" · ");
}

function drawPath({ path, before, after }: FileChange): HTMLElement {
  const cut = path.lastIndexOf("/") + 1;
  const slash = (after ?? before)?.type === "directory" && path !== "/" ? "/" : "";
  const name = h("b", {}, path.slice(cut) + slash);
  return h("span", { class: "path" }, path.slice(0, cut), name);
}

function mark(kind: FileChange["change"], word: string = kind): HTMLElement {
  return h("span", { class: `mark ${kind}` }, word);
}

async function drawProcesses({ started, ended }: Diff["processes"]): Promise<Child[]> {
  const all = [
    ...started.map((process) => [mark("added", "started"), process] as const),
    ...ended.map((process) => [mark("deleted", "ended"), process] as const),
  ];
  const list = h("ul", { class: "processes box", "aria-label": "Processes" });
  const draw = ([word, { pid, command }]: readonly [HTMLElement, GuestProcess]): HTMLElement =>
    h("li", {}, word, h("span", { class: "path" }, command), h("small", {}, `pid ${pid}`));
  const more = await paged(list, all, PROCESSES_AT_ONCE, draw);
  return all.length ? [h("h3", {}, "Processes"), list, more] : [];
}

/** What differs between the selection and another point of the history, from older to newer. */
export class Changes implements Panel {
  readonly element: HTMLElement;
  readonly #other = h("select");
  readonly #options = new KeyedList<string>(
    this.#other,
    (value) => h("option", { value }),
    (label) => [label],
  );
  readonly #path = textInput({
    placeholder: "Only under a path",
    "aria-label": "Only under a path",
  });
  readonly #bar: HTMLElement;
  readonly #slot: Slot;
  #chosenId?: string;
  #loaded?: string;

  constructor(
    private readonly scene: Scene,
    life: AbortSignal,
  ) {
    this.#slot = new Slot(life);
    const reload = (): void => this.#load();
    this.#bar = form(
      "bar",
      reload,
      h("label", {}, h("span", {}, "Compare with"), this.#other),
      this.#path,
      button("Compare again", reload, { icon: "refresh", look: "compact" }),
    );
    this.element = h("div", { class: "changes" }, this.#bar, this.#slot.element);
    this.#other.addEventListener("change", () => {
      this.#chosenId = this.#other.value;
      this.update();
    });
  }

  update(): void {
    const { selected, snapshots, sandbox, workspace } = this.scene;
    const nearest = selected ? selected.parent_id : sandbox.record.head_snapshot_id;
    const options = new Map(selected && [[NOW, "Now"]]);
    for (const { id, name } of snapshots) {
      if (id !== selected?.id) options.set(id, id === nearest ? `${name} (parent)` : name);
    }
    this.#options.show(options);
    this.#other.value =
      [this.#chosenId, nearest, ...options.keys()].find((id) => id && options.has(id)) ?? "";
    this.#bar.hidden = !options.size;

    const span = this.#span();
    const wanted = `${span?.from.id ?? ""} ${span?.to?.id ?? workspace.rewrites}`;
    if (wanted !== this.#loaded) this.#load();
    this.#loaded = wanted;
  }

  #span(): Span | undefined {
    const { selected, snapshots } = this.scene;
    const other = snapshotIn(this.scene, this.#other.value);
    const [from, to] = snapshots.filter((each) => each === selected || each === other).reverse();
    return from && { from, to };
  }

  #load(): void {
    const span = this.#span();
    if (!span) {
      const text = "Take a snapshot, and this shows the files and processes that change after it.";
      this.#slot.show(empty("snapshot", "Nothing to compare with", text));
      return;
    }

    const path = this.#path.value || undefined;
    const options = { to: span.to?.id, path, patch: true, pageSize: FILES_AT_ONCE + 1 };
    this.#slot.load("Comparing…", async (signal) => {
      const { snapshots } = this.scene.workspace.cairn;
      const diff = await inTurn(signal, () => snapshots.diff(span.from.id, options));
      return [
        h(
          "p",
          { class: "span" },
          "From ",
          h("bdi", {}, span.from.name),
          " to ",
          h("bdi", {}, span.to?.name ?? "now"),
        ),
        ...(await drawProcesses(diff.processes)),
        ...(await this.#drawFiles(diff, span.from)),
      ];
    });
  }

  async #drawFiles(diff: Diff, from: Snapshot): Promise<Child[]> {
    let characters = 0;
    const list = h("div", { class: "box" });
    const more = await paged(list, diff.files, FILES_AT_ONCE, (file) => {
      const size = file.patch?.length ?? Infinity;
      const open = characters + size <= OPEN_CHARACTERS;
      if (open) characters += size;
      return this.#drawFile(file, from, open);
    });

    if (!list.childElementCount) list.append(h("p", { class: "hint" }, "No file differs."));
    return [h("h3", {}, "Files"), list, more];
  }

  #drawFile(file: FileChange, from: Snapshot, open: boolean): HTMLElement {
    const { patch, patch_omitted: omitted } = file;
    const last = file.after ?? file.before;
    const gist = patch ? tally(patch) : last?.type === "file" && h("small", {}, bytes(last.size));
    const details = h(
      "details",
      { open },
      h("summary", {}, mark(file.change), drawPath(file), gist),
    );

    const fill = async (): Promise<void> => {
      const restore = button("Restore this path", () => restorePath(this.scene, from, file), {
        icon: "restore",
        look: "quiet",
      });
      const traits = h("div", { class: "traits" }, h("small", {}, traitsOf(file)));
      if (file.before) traits.append(restore);
      details.append(traits);
      if (omitted) details.append(h("p", { class: "hint" }, OMITTED[omitted]));
      if (patch) details.append(await drawPatch(patch));
    };
    details.addEventListener("toggle", () => void fill(), { once: true });
    return details;
  }
}
