import { svg } from "./dom.js";
import type { Row } from "./lanes.js";

/** The same as .history's rows in the style sheet. */
const HEIGHT = 54;
const MIDDLE = HEIGHT / 2;
const MARGIN = 8;
const LANE_WIDTH = 16;
/** More lanes than fit in this move closer together. */
const MAX_WIDTH = 96;
const COLORS = 4;

function colorOf(lane: number): string {
  return `lane-${lane && 1 + ((lane - 1) % COLORS)}`;
}

/** One row's slice of the drawing, in a history that is `lanes` wide. */
export function drawRow(row: Row, lanes: number, isNow: boolean): SVGElement {
  const step = Math.min(LANE_WIDTH, MAX_WIDTH / lanes);
  const xOf = (lane: number): number => Math.round(MARGIN + lane * step);
  const x = xOf(row.lane);
  const line = (lane: number, d: string): SVGElement => svg("path", { class: colorOf(lane), d });
  /** From the node to where a lane meets the row's top or bottom. */
  const bend = (lane: number, y: number): string =>
    `M${x} ${MIDDLE}C${x} ${(MIDDLE + y) / 2} ${xOf(lane)} ${(MIDDLE + y) / 2} ${xOf(lane)} ${y}`;

  // Lanes that fall on one pixel are drawn once.
  const passing = new Map(row.passing.map((lane) => [xOf(lane), lane] as const).reverse());
  return svg(
    "svg",
    { class: "graph", width: xOf(lanes - 1) + MARGIN, height: HEIGHT, "aria-hidden": "true" },
    row.leaving !== undefined && line(row.lane, bend(row.leaving, HEIGHT)),
    ...[...passing].map(([at, lane]) => line(lane, `M${at} 0V${HEIGHT}`)),
    ...row.arriving.map((lane) => line(lane, bend(lane, 0))).reverse(),
    svg("circle", {
      class: `${colorOf(row.lane)} ${isNow ? "now" : ""}`,
      cx: x,
      cy: MIDDLE,
      r: isNow ? 5.5 : 4,
    }),
  );
}
