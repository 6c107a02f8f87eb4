import { svg } from "./dom.js";

/** Strokes on a 16 by 16 grid. */
const PATHS = {
  back: "M13 8H3m4-4L3 8l4 4",
  check: "M3 8.5l3.2 3.2L13 4.5",
  close: "M4 4l8 8m0-8l-8 8",
  directory: "M1.8 3.5h4.4l1.5 1.7h6.5v7.6H1.8z",
  down: "M3.5 6L8 10.5 12.5 6",
  download: "M8 2v8M4.8 7L8 10.2 11.2 7M2.5 11v2.5h11V11",
  file: "M3.5 1.8h5.7l3.3 3.3v9.1h-9zM9 2v3.4h3.4",
  fork: "M8 14V9L3.5 6V2.5M8 9l4.5-3V2.5M1.8 4l1.7-1.8L5.2 4m5.6 0l1.7-1.8L14.2 4",
  label: "M2 2h5.6L14 8.4 8.4 14 2 7.6zM5.2 5.2h.01",
  other: "M8 2l6 6-6 6-6-6z",
  pin: "M5 2h6M6.2 2v4.3L3.8 9.5h8.4L9.8 6.3V2M8 9.5V14.5",
  plus: "M8 3v10M3 8h10",
  refresh: "M13.3 9.5A5.5 5.5 0 1 1 12.5 4.8M13 1.8v3.4H9.6",
  restore: "M5.5 2.5l-3 3 3 3M2.7 5.5h6.8a4 4 0 0 1 0 8H5",
  snapshot: "M1.8 4.8h2.8l1.2-2h4.4l1.2 2h2.8v8.4H1.8zM8 6.5a2.2 2.2 0 1 0 .01 0",
  start: "M4.5 2.8v10.4L13 8z",
  stop: "M5.5 3v10m5-10v10",
  symlink: "M3 13.5V10a4 4 0 0 1 4-4h6M10 2.8L13.2 6 10 9.2",
  terminal: "M2.5 4l4 4-4 4M8.5 12.5h5",
  trash: "M2.5 4.2h11M6 4V2.2h4V4M3.8 4.4l.7 9.4h7l.7-9.4",
  up: "M3.5 10L8 5.5l4.5 4.5",
  upload: "M8 10.5v-8M4.8 5.4L8 2.2l3.2 3.2M2.5 11v2.5h11V11",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3m0 2h.01",
};

export type IconName = keyof typeof PATHS;

export function icon(name: IconName): SVGElement {
  const attributes = { class: `icon icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
