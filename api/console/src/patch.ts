import { h } from "./dom.js";
import { paged } from "./states.js";

const LINES_AT_ONCE = 500;

interface Line {
  kind: "note" | "added" | "deleted" | "same";
  text: string;
  before?: number;
  after?: number;
}

/** The lines of one file's unified patch, without its heading. */
function* linesOf(patch: string): Generator<Line> {
  let before: number | undefined;
  let after = 0;
  for (const text of patch.replace(/\n$/, "").split("\n")) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    // A hunk's heading marks lines that are left out, and before line 1 there are none.
    if (before === undefined || (hunk && before <= 1)) continue;

    if (text.startsWith("+")) yield { kind: "added", text, after: after++ };
    else if (text.startsWith("-")) yield { kind: "deleted", text, before: before++ };
    else if (text.startsWith(" ")) yield { kind: "same", text, before: before++, after: after++ };
    else yield { kind: "note", text };
  }
}

/** How many lines it adds and deletes. */
export function tally(patch: string): HTMLElement {
  const counts = { added: 0, deleted: 0, same: 0, note: 0 };
  for (const { kind } of linesOf(patch)) counts[kind]++;
  return h(
    "small",
    { class: "tally" },
    counts.added > 0 && h("span", { class: "added" }, `+${counts.added}`),
    counts.deleted > 0 && h("span", { class: "deleted" }, `−${counts.deleted}`),
  );
}

/** The numbers are drawn by the style sheet, so that copied text has none. */
function drawLine({ kind, text, before, after }: Line): HTMLElement {
  const numbers = { "data-before": before, "data-after": after };
  return h("div", { class: kind, ...numbers }, h("span", {}, text));
}

async function drawLines(look: string, lines: Iterable<Line>): Promise<HTMLElement> {
  const list = h("div", { class: `lines ${look}` });
  return h("div", {}, list, await paged(list, lines, LINES_AT_ONCE, drawLine));
}

export function drawPatch(patch: string): Promise<HTMLElement> {
  return drawLines("patch", linesOf(patch));
}

export function drawText(contents: string): Promise<HTMLElement> {
  const lines = contents.replace(/\r?\n$/, "").split(/\r?\n/);
  return drawLines(
    "text",
    lines.map((text, index) => ({ kind: "same", text, after: index + 1 })),
  );
}
