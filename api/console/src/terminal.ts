import type { CommandHandle, Sandbox } from "cairn-sdk";
import type { Terminal } from "xterm";

import { button, relabel } from "./controls.js";
import { h, setText } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";
import { currentPlace } from "./place.js";
import { LEAVE_KEY, openScreen } from "./screen.js";
import type { Workspace } from "./workspace.js";

/** Leaves the modes that a program which was cut off may have set, and keeps the scrollback. */
const FRESH_START = "\x18\x1b[?47l\x1b[?1000l\x1b[?2004l\x1b[!p\x1b[999B\r\n";

/** A login shell in one sandbox. */
class Pane {
  readonly element: HTMLElement;
  readonly #life = new AbortController();
  readonly #note = h("span", { role: "status" });
  readonly #again = button("New shell", () => this.open(), { icon: "refresh" });
  readonly #screen: Terminal;
  #shell?: CommandHandle;

  constructor(
    private readonly sandbox: Sandbox,
    parent: HTMLElement,
    onClose: () => void,
  ) {
    const holder = h("div", { class: "screen" });
    const close = button("Close terminal", onClose, { icon: "close", look: "compact quiet" });
    const grow = button(
      "Enlarge terminal",
      () => {
        const isLarge = this.element.classList.toggle("large");
        relabel(grow, `${isLarge ? "Shrink" : "Enlarge"} terminal`, isLarge ? "down" : "up");
      },
      { icon: "up", look: "compact quiet" },
    );
    this.element = h(
      "section",
      { class: "shell", "aria-label": "Terminal" },
      h(
        "header",
        {},
        icon("terminal"),
        h("h2", {}, sandbox.name),
        this.#note,
        this.#again,
        grow,
        close,
      ),
      holder,
    );
    parent.append(this.element);

    this.#screen = openScreen(holder, this.#life.signal, () => grow.focus());
    // A key that is pressed as the shell ends has nowhere to go, and the note says so.
    this.#screen.on("data", (text) => void this.#shell?.sendStdin(text).catch(() => undefined));
    this.#screen.on("resize", () => this.#shell?.resize(this.#screen.rows, this.#screen.cols));
  }

  /** Starts a shell unless one is running, and gives it the focus. */
  open(): void {
    this.#screen.focus();
    this.element.scrollIntoView({ block: "nearest" });
    if (!this.#shell) void this.#run();
  }

  close(): void {
    this.#life.abort();
    this.#shell?.kill();
    this.element.remove();
  }

  #show(note: string): void {
    setText(this.#note, note);
    this.#again.hidden = Boolean(this.#shell);
    this.element.classList.toggle("ended", !this.#shell);
  }

  async #run(): Promise<void> {
    const screen = this.#screen;
    const decoder = new TextDecoder();
    if (this.element.matches(".ended")) screen.write(FRESH_START);
    const shell = (this.#shell = this.sandbox.spawn(undefined, {
      tty: true,
      rows: screen.rows,
      cols: screen.cols,
      env: { TERM: "xterm-256color" },
      maxOutputBytes: 0,
      onStdout: (data) => screen.write(decoder.decode(data, { stream: true })),
    }));

    this.#show(`${LEAVE_KEY} leaves the terminal`);
    const ending = await shell.wait().then(
      ({ exit_code, signal }) => `The shell ended with ${signal ?? `status ${exit_code}`}.`,
      (error: unknown) => `This shell has ended. ${sentence(error)}`,
    );
    this.#shell = undefined;
    this.#show(ending);
  }
}

/** The open terminals, which go on while another sandbox is shown. */
export class Terminals {
  readonly element = h("div", { class: "shells" });
  readonly #panes = new Map<string, Pane>();

  constructor(private readonly workspace: Workspace) {
    workspace.life.addEventListener("abort", () => {
      for (const id of this.#panes.keys()) this.#close(id);
    });
  }

  open(sandbox: Sandbox): void {
    const opener = document.activeElement;
    const close = (): void => {
      this.#close(sandbox.id);
      (opener?.isConnected ? (opener as HTMLElement) : this.element.parentElement)?.focus();
    };
    const pane = this.#panes.get(sandbox.id) ?? new Pane(sandbox, this.element, close);
    this.#panes.set(sandbox.id, pane);
    pane.open();
  }

  update(): void {
    for (const [id, pane] of this.#panes) {
      pane.element.hidden = id !== currentPlace().sandbox;
      if (!this.workspace.sandbox(id)) this.#close(id);
    }
  }

  #close(id: string): void {
    this.#panes.get(id)?.close();
    this.#panes.delete(id);
  }
}
