import type { Sandbox } from "cairn-sdk";

import { button } from "./controls.js";
import { h, holdFocus, setChildren, setText } from "./dom.js";
import { sentence } from "./format.js";
import { createSandbox } from "./new-sandbox.js";
import { currentPlace, goTo, onMove } from "./place.js";
import { SandboxView } from "./sandbox-view.js";
import { Sidebar } from "./sidebar.js";
import { empty, failed, loading } from "./states.js";
import { Terminals } from "./terminal.js";
import type { Workspace } from "./workspace.js";

/** The page of someone who is signed in. */
export class App {
  readonly element: HTMLElement;
  readonly #sidebar: Sidebar;
  readonly #terminals: Terminals;
  readonly #content = h("div", { class: "content" });
  readonly #connection = h("span", { role: "status" });
  readonly #outage = h("p", { class: "banner outage" });
  #view?: SandboxView;
  /** The id of the sandbox, or the name of the state, that `#content` holds. */
  #shown?: string;

  constructor(
    private readonly workspace: Workspace,
    signOut: () => Promise<void>,
  ) {
    const { org, member } = workspace.identity;
    this.#sidebar = new Sidebar(workspace);
    this.#terminals = new Terminals(workspace);
    const main = h("main", { tabindex: -1 }, this.#outage, this.#content, this.#terminals.element);
    this.element = h(
      "div",
      { class: "app" },
      h(
        "header",
        { class: "top" },
        button("Skip the list of sandboxes", () => main.focus(), { look: "skip" }),
        h("img", { src: "console.svg", alt: "" }),
        h("strong", {}, "Cairn"),
        h("span", { class: "workspace", title: "Workspace" }, org.name),
        !workspace.canAct && h("span", { class: "chip" }, "Read-only"),
        this.#connection,
        h("span", { class: "member" }, member.email),
        button("Sign out", signOut, { look: "quiet" }),
      ),
      this.#sidebar.element,
      main,
    );

    workspace.onChange = () => this.#update();
    workspace.life.addEventListener("abort", () => this.#view?.close());
    onMove(() => this.#update(), workspace.life);
    this.#update();
  }

  #update(): void {
    const { sandboxes, live, failure } = this.workspace;
    const { sandbox: id } = currentPlace();
    const newest = sandboxes?.at(-1);
    if (!id && newest) {
      goTo({ sandbox: newest.id });
      return;
    }

    const refocus = holdFocus();
    const sandbox = this.workspace.sandbox(id);
    const current = live && !failure;
    this.#connection.className = `connection status ${current ? "running" : "starting"}`;
    setText(this.#connection, current ? "Live" : "Reconnecting…");
    const cause = failure ? sentence(failure) : "The connection to Cairn was lost.";
    setText(this.#outage, sandboxes && !current ? `${cause} This page may be out of date.` : "");
    document.title = sandbox ? `${sandbox.name} · Cairn` : "Cairn";

    this.#sidebar.update();
    if (sandbox) this.#showSandbox(sandbox);
    else this.#showState();
    this.#terminals.update();
    refocus();
  }

  #show(name: string, make: () => HTMLElement): void {
    if (this.#shown === name) return;
    this.#shown = name;
    this.#view?.close();
    this.#view = undefined;
    setChildren(this.#content, make());
  }

  #showSandbox(sandbox: Sandbox): void {
    this.#show(sandbox.id, () => {
      void this.workspace.refresh();
      this.#view = new SandboxView(this.workspace, sandbox, this.#terminals);
      return this.#view.element;
    });
    this.#view?.update(sandbox);
  }

  #showState(): void {
    const { workspace } = this;
    const { sandboxes, failure, canAct } = workspace;
    if (!sandboxes && failure) {
      this.#show("failed", () => failed(failure, () => workspace.refresh()));
    } else if (!sandboxes) {
      this.#show("loading", () => loading("Loading sandboxes…"));
    } else if (sandboxes.length) {
      const text = "It has been deleted, or it is in another workspace.";
      this.#show("missing", () => empty("warning", "No such sandbox", text));
    } else {
      const text = "A sandbox is a virtual machine that you can snapshot, roll back and fork.";
      const create = button("Create a sandbox", () => createSandbox(workspace), {
        icon: "plus",
        look: "primary",
      });
      this.#show("empty", () => empty("snapshot", "No sandboxes yet", text, canAct && create));
    }
  }
}
