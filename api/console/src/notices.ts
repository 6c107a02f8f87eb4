// Short messages in a corner, which screen readers announce.

import { h } from "./dom.js";
import { sentence } from "./format.js";
import { icon } from "./icons.js";

const SHOWN_MS = 6000;
const MAX_SHOWN = 3;

export const notices = h("div", { class: "notices", role: "log", "aria-label": "Notices" });

function post(notice: HTMLElement): void {
  notices.append(notice);
  if (notices.childElementCount > MAX_SHOWN) notices.firstElementChild?.remove();
}

export function announce(text: string): void {
  const notice = h("div", { class: "notice" }, icon("check"), h("p", {}, text));
  post(notice);
  setTimeout(() => notice.remove(), SHOWN_MS);
}

/** Stays until it is dismissed. */
export function complain(error: unknown): void {
  const dismiss = h("button", { class: "button quiet", "aria-label": "Dismiss" }, icon("close"));
  const text = h("p", { role: "alert" }, sentence(error));
  const notice = h("div", { class: "notice failed" }, icon("warning"), text, dismiss);
  dismiss.addEventListener("click", () => notice.remove());
  post(notice);
}
