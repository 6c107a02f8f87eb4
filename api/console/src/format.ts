import { h } from "./dom.js";

const UNITS = ["KiB", "MiB", "GiB", "TiB"];
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const FULL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

function rounded(value: number): number {
  return Number(value.toFixed(value < 10 ? 1 : 0));
}

export function bytes(count: number): string {
  let unit = "B";
  for (const larger of UNITS) {
    if (count < 1024) break;
    count /= 1024;
    unit = larger;
  }
  return `${rounded(count)} ${unit}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${rounded(ms)} ms`;
  if (ms < 120_000) return `${rounded(ms / 1000)} s`;
  if (ms < 7_200_000) return `${rounded(ms / 60_000)} min`;
  return `${rounded(ms / 3_600_000)} h`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

export function fullTime(time: string): string {
  return FULL.format(new Date(time));
}

/** Never "today" or "ago", which would go stale on a page that stays open. */
export function shortTime(time: string): HTMLElement {
  const date = new Date(time);
  const text = `${DAY.format(date)}, ${CLOCK.format(date)}`;
  return h("time", { datetime: time, title: fullTime(time) }, text);
}

/** The daemon's messages are clauses. */
export function sentence(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(/^./, (first) => first.toUpperCase()).replace(/(?<![.?!])$/, ".");
}
