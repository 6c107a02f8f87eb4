import { button, showStatus, textInput } from "./controls.js";
import { KeyedList, h } from "./dom.js";
import { icon } from "./icons.js";
import { createSandbox } from "./new-sandbox.js";
import { currentPlace, linkTo } from "./place.js";
import type { Workspace } from "./workspace.js";

const FILTER_FROM = 8;

/** The list of sandboxes, newest first. */
export class Sidebar {
  readonly element: HTMLElement;
  readonly #filter = textInput({
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter sandboxes",
  });
  readonly #links = h("div", { class: "links" });
  readonly #noMatch = h("p", { class: "hint" }, "No sandbox matches.");
  readonly #rows = new KeyedList<{ name: string; status: string; parent?: string }>(
    this.#links,
    (sandbox) => h("a", { href: linkTo({ sandbox }) }),
    ({ name, status, parent }) => [
      h("span", { class: "name", title: name }, name),
      showStatus(h("span"), status),
      parent && h("small", {}, icon("fork"), h("span", {}, `from ${parent}`)),
    ],
  );

  constructor(private readonly workspace: Workspace) {
    const create = button("New sandbox", () => createSandbox(workspace), {
      icon: "plus",
      look: "compact",
    });
    this.element = h(
      "nav",
      { class: "sidebar", "aria-label": "Sandboxes", tabindex: -1 },
      h("header", {}, h("h2", {}, "Sandboxes"), workspace.canAct && create),
      this.#filter,
      this.#links,
      this.#noMatch,
    );
    this.#filter.addEventListener("input", () => this.update());
  }

  update(): void {
    const all = this.workspace.sandboxes ?? [];
    const names = new Map(all.map(({ id, name }) => [id, name]));
    const wanted = this.#filter.value.trim().toLowerCase();
    const shown = all.filter(({ id, name }) => id === wanted || name.includes(wanted)).reverse();

    this.#filter.hidden = all.length < FILTER_FROM && !wanted;
    this.#noMatch.hidden = !wanted || shown.length > 0;
    this.#rows.show(
      new Map(
        shown.map(({ id, name, status, record }) => [
          id,
          { name, status, parent: names.get(record.parent_sandbox_id ?? "") },
        ]),
      ),
    );
    this.#rows.mark(currentPlace().sandbox, "aria-current", "page");
  }
}
