// All text reaches the page through here, and never as markup.

export type Child = Node | string | false | null | undefined;
type Attributes = Record<string, string | number | boolean | undefined>;

const UNSEEN = /(?!\t)[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;
const CONTROL_PICTURES = 0x2400;

/** Shows the characters with which a guest could hide or reorder what is read. */
function visible(text: string): string {
  return text.replace(UNSEEN, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20
      ? String.fromCharCode(CONTROL_PICTURES + code)
      : `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}

/** `true` gives an empty attribute, and `false` or `undefined` none. */
export function setAttributes(element: Element, attributes: Attributes): void {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

export function setChildren(element: Element, ...children: Child[]): void {
  element.replaceChildren(
    ...children.flatMap((child) => {
      if (!child) return [];
      return typeof child === "string" ? visible(child) : child;
    }),
  );
}

/** Leaves the same text alone, so that it stays selected and is not announced again. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== visible(text)) setChildren(element, text);
}

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  setAttributes(element, attributes);
  setChildren(element, ...children);
  return element;
}

export function svg(tag: string, attributes: Attributes, ...children: Child[]): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  setChildren(element, ...children);
  return element;
}

/** Keeps one element for each key, so that focus and clicks outlast an update. */
export class KeyedList<Item> {
  #rows = new Map<string, { element: HTMLElement; drawn?: string }>();

  constructor(
    private readonly parent: HTMLElement,
    private readonly create: (key: string) => HTMLElement,
    private readonly draw: (item: Item) => Child[],
  ) {}

  /** Draws again only the items whose JSON has changed. */
  show(items: Map<string, Item>): void {
    for (const [key, { element }] of this.#rows) {
      if (items.has(key)) continue;
      element.remove();
      this.#rows.delete(key);
    }

    let next = this.parent.firstElementChild;
    for (const [key, item] of items) {
      const row = this.#rows.get(key) ?? { element: this.create(key) };
      this.#rows.set(key, row);
      const json = JSON.stringify(item);
      if (row.drawn !== json) setChildren(row.element, ...this.draw(item));
      row.drawn = json;
      if (row.element === next) next = next.nextElementSibling;
      else this.parent.insertBefore(row.element, next);
    }
  }

  get(key: string): HTMLElement | undefined {
    return this.#rows.get(key)?.element;
  }

  /** Gives that row the attribute, and takes it from the others. */
  mark(key: string | undefined, attribute: string, value: string): void {
    for (const [each, { element }] of this.#rows) {
      setAttributes(element, { [attribute]: each === key && value });
    }
  }
}

/** Remembers the focus. If its element has gone by then, the nearest region around it gets it. */
export function holdFocus(): () => void {
  const trail: HTMLElement[] = [];
  for (let at = document.activeElement; at instanceof HTMLElement; at = at.parentElement) {
    trail.push(at);
  }
  return () => {
    for (const element of trail) {
      if (document.activeElement === document.body) element.focus({ preventScroll: true });
    }
  };
}
