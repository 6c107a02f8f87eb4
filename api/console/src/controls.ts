import { type Child, h, setAttributes, setChildren, setText } from "./dom.js";
import { type IconName, icon } from "./icons.js";
import { complain } from "./notices.js";

interface ButtonOptions {
  icon?: IconName;
  /** Classes. With `compact`, only the icon is seen. */
  look?: string;
}

/** Shows that its work is under way, and reports a failure. */
export function button(
  label: string,
  work: () => unknown,
  { icon: name, look = "" }: ButtonOptions = {},
): HTMLButtonElement {
  const element = h(
    "button",
    { type: "button", class: `button ${look}`, title: look.includes("compact") && label },
    name && icon(name),
    h("span", {}, label),
  );
  const run = async (): Promise<void> => {
    await work();
  };
  element.addEventListener("click", () => {
    if (element.ariaDisabled) complain(element.title);
    if (element.ariaDisabled ?? element.ariaBusy) return;
    element.ariaBusy = "true";
    run()
      .catch(complain)
      .finally(() => (element.ariaBusy = null));
  });
  return element;
}

export function relabel(element: HTMLButtonElement, label: string, name: IconName): void {
  if (element.textContent === label) return;
  setChildren(element, icon(name), h("span", {}, label));
  if (element.matches(".compact")) element.title = label;
}

/** Unlike a disabled button, it keeps the focus and can say why. */
export function block(element: HTMLButtonElement, reason: string | false): void {
  const title = reason || (element.matches(".compact") && element.textContent);
  setAttributes(element, { "aria-disabled": reason && "true", title });
}

export function field(label: string, control: HTMLElement, hint?: string): HTMLElement {
  return h(
    "label",
    { class: "field" },
    h("span", {}, label),
    control,
    hint && h("small", {}, hint),
  );
}

export function textInput(attributes: Parameters<typeof h>[1] = {}): HTMLInputElement {
  return h("input", { autocomplete: "off", spellcheck: "false", ...attributes });
}

export function checkbox(label: string, checked = false): [HTMLElement, HTMLInputElement] {
  const input = h("input", { type: "checkbox", checked });
  return [h("label", { class: "check" }, input, h("span", {}, label)), input];
}

/** A form that stays on the page. */
export function form(look: string, submit: () => void, ...children: Child[]): HTMLFormElement {
  const element = h("form", { class: look }, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

export function showStatus(element: HTMLElement, status: string): HTMLElement {
  element.className = `status ${status}`;
  setText(element, status);
  return element;
}
