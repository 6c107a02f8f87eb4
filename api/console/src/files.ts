import type { FileEntry, ReadableFiles } from "cairn-sdk";

import { button, form, textInput } from "./controls.js";
import { type Child, h } from "./dom.js";
import { download } from "./download.js";
import { bytes, shortTime } from "./format.js";
import { icon } from "./icons.js";
import { drawText } from "./patch.js";
import { type Panel, type Scene, unlessRunning } from "./scene.js";
import { restorePath } from "./snapshot-actions.js";
import { Slot, empty, paged } from "./states.js";
import { inTurn } from "./time.js";

const ENTRIES_AT_ONCE = 200;
const PREVIEW_BYTES = 256 * 1024;

/** As a shell's `cd` does, without looking at links. */
function resolve(base: string, path: string): string {
  const names: string[] = [];
  for (const name of (path.startsWith("/") ? path : `${base}/${path}`).split("/")) {
    if (name === "..") names.pop();
    else if (name && name !== ".") names.push(name);
  }
  return `/${names.join("/")}`;
}

/** The start of a file, or nothing if that is not text. */
async function readStart(files: ReadableFiles, path: string): Promise<string | undefined> {
  const reader = (await files.readStream(path)).getReader();
  const decoder = new TextDecoder();
  let text = "";
  for (let room = PREVIEW_BYTES; room > 0;) {
    const { value } = await reader.read();
    if (!value) break;
    text += decoder.decode(value.subarray(0, room), { stream: true });
    room -= value.length;
  }
  await reader.cancel();
  return text.includes("\0") ? undefined : text;
}

/** The files of the selected snapshot, or of the running sandbox. */
export class FileBrowser implements Panel {
  readonly element: HTMLElement;
  readonly #input = textInput({ "aria-label": "Path", class: "path" });
  readonly #slot: Slot;
  #loaded?: string;

  constructor(
    private readonly scene: Scene,
    life: AbortSignal,
    private readonly cursor: { path?: string },
  ) {
    this.#slot = new Slot(life);
    const open = (): void => this.#open(resolve(this.#path, this.#input.value));
    const { selected } = scene;
    const bar = form(
      "bar",
      open,
      button("Parent directory", () => this.#open(resolve(this.#path, "..")), {
        icon: "back",
        look: "compact",
      }),
      this.#input,
      selected
        ? button("Restore this path", () => restorePath(scene, selected, { path: this.#path }), {
            icon: "restore",
          })
        : button("Read again", () => this.#open(this.#path), { icon: "refresh", look: "compact" }),
    );
    this.element = h("div", { class: "files" }, bar, this.#slot.element);
  }

  get #path(): string {
    return this.cursor.path ?? this.scene.sandbox.record.cwd ?? "/";
  }

  update(): void {
    const { selected, sandbox, workspace } = this.scene;
    const wanted = selected?.id ?? `${sandbox.status} ${workspace.rewrites}`;
    if (wanted !== this.#loaded) this.#open(this.#path);
    this.#loaded = wanted;
  }

  #open(path: string): void {
    const { selected, sandbox, workspace } = this.scene;
    this.#input.value = this.cursor.path = path;
    if (!selected && unlessRunning(this.scene)) {
      const text = "Start it to read its files, or select a snapshot.";
      this.#slot.show(empty("stop", "The sandbox is not running", text));
      return;
    }

    const files = selected ? workspace.cairn.snapshots.files(selected.id) : sandbox.files;
    this.#slot.load("Reading…", async (signal) => {
      const stat = (): Promise<FileEntry> => files.stat(path, { follow: true });
      const entry = await (selected && !this.#loaded ? inTurn(signal, stat) : stat());
      if (entry.type === "directory") return this.#drawDirectory(path, await files.entries(path));
      if (entry.type === "file") return this.#drawFile(path, entry, await readStart(files, path));
      return [empty("other", "A special file", "Devices, pipes and sockets have no contents.")];
    });
  }

  async #drawDirectory(path: string, entries: FileEntry[]): Promise<Child[]> {
    if (!entries.length) return [empty("directory", "An empty directory", "")];
    const rank = ({ type }: FileEntry): number => Number(type !== "directory");
    entries.sort((one, other) => rank(one) - rank(other));

    const rows = h("tbody");
    const more = await paged(rows, entries, ENTRIES_AT_ONCE, (entry) => this.#drawRow(path, entry));
    const headings = ["Name", "Size", "Mode", "Modified"].map((text) => h("th", {}, text));
    const table = h("table", {}, h("thead", {}, h("tr", {}, ...headings)), rows);
    return [h("div", { class: "box" }, table), more];
  }

  #drawRow(directory: string, entry: FileEntry): HTMLElement {
    const { name, type, target } = entry;
    const open = (): void => {
      if (entry.name_base64)
        throw new Error("This name is not UTF-8, so it cannot be opened here.");
      this.#open(resolve(directory, name));
    };
    return h(
      "tr",
      {},
      h(
        "td",
        {},
        button(type === "directory" ? `${name}/` : name, open, { icon: type, look: "entry" }),
        target && h("small", {}, ` → ${target}`),
      ),
      h("td", {}, type === "file" && bytes(entry.size)),
      h("td", {}, entry.mode),
      h("td", {}, shortTime(entry.modified_at)),
    );
  }

  async #drawFile(path: string, { size, mode }: FileEntry, text?: string): Promise<Child[]> {
    const name = path.slice(path.lastIndexOf("/") + 1);
    const save = (): Promise<void> =>
      download(this.scene, this.scene.selected, "files", [["path", path]], name);
    const isCut = text !== undefined && size > PREVIEW_BYTES;
    const shown = isCut ? ` · the first ${bytes(PREVIEW_BYTES)} are shown` : "";
    const note = text === undefined ? "A binary file. Download it to read it." : "An empty file.";
    return [
      h(
        "div",
        { class: "box" },
        h(
          "div",
          { class: "traits" },
          icon("file"),
          h("small", {}, `${bytes(size)} · mode ${mode}${shown}`),
          button("Download", save, { icon: "download", look: "quiet" }),
        ),
        text ? await drawText(text) : h("p", { class: "hint" }, note),
      ),
    ];
  }
}
