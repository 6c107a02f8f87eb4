// What a part of the page shows while it loads, when it is empty and when it has failed.

import { button } from "./controls.js";
import { type Child, h, holdFocus, setChildren } from "./dom.js";
import { sentence } from "./format.js";
import { type IconName, icon } from "./icons.js";

export function loading(label: string): HTMLElement {
  return h("div", { class: "state", role: "status" }, h("span", { class: "spinner" }), label);
}

export function empty(name: IconName, title: string, text: string, action?: Child): HTMLElement {
  return h("div", { class: "state" }, icon(name), h("strong", {}, title), h("p", {}, text), action);
}

export function failed(error: unknown, retry: () => unknown): HTMLElement {
  return h(
    "div",
    { class: "state failed" },
    icon("warning"),
    h("p", { role: "alert" }, sentence(error)),
    button("Try again", retry),
  );
}

/** A place that shows the outcome of the last load that it was given. */
export class Slot {
  readonly element = h("div", { class: "slot", tabindex: -1 });
  #current = new AbortController();

  constructor(life: AbortSignal) {
    life.addEventListener("abort", () => this.#current.abort());
  }

  show(...children: Child[]): void {
    this.#current.abort();
    this.#replace(children);
  }

  load(label: string, work: (signal: AbortSignal) => Promise<Child[]>): void {
    this.show(loading(label));
    const { signal } = (this.#current = new AbortController());
    void work(signal)
      .catch((error: unknown) => [failed(error, () => this.load(label, work))])
      .then((children) => {
        if (!signal.aborted) this.#replace(children);
      });
  }

  #replace(children: Child[]): void {
    const refocus = holdFocus();
    setChildren(this.element, ...children);
    refocus();
  }
}

/** Fills `list` with `size` items, and gives a button that adds more for as long as there are. */
export async function paged<Item>(
  list: HTMLElement,
  items: Iterable<Item> | AsyncIterable<Item>,
  size: number,
  draw: (item: Item) => HTMLElement,
): Promise<HTMLElement> {
  const source = (async function* () {
    yield* items;
  })();
  let next = await source.next();

  const add = async (): Promise<void> => {
    try {
      for (let count = 0; count < size && !next.done; count++) {
        list.append(draw(next.value));
        // If the source fails, it has nothing more to give.
        next = { done: true, value: undefined };
        next = await source.next();
      }
    } finally {
      const refocus = holdFocus();
      more.hidden = Boolean(next.done);
      if (more.hidden) more.blur();
      refocus();
    }
  };
  const more = button("Show more", add, { look: "more" });
  await add();
  return more;
}
