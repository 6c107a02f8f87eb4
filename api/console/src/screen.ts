// xterm.js, set up for a guest that may be hostile and for a user with only a keyboard.

import { Terminal } from "xterm";
import { fit } from "xterm/lib/addons/fit/fit.js";

export const LEAVE_KEY = "Shift+F6";

const THEME = {
  background: "#14181a",
  foreground: "#dde3e2",
  cursor: "#4fd1c0",
  red: "#f2867d",
  green: "#7fd39a",
  yellow: "#e9c46f",
  blue: "#82b4f5",
  magenta: "#cfa0ee",
  cyan: "#6bd5cd",
  brightBlack: "#8a9594",
};

/** These repeat as often as a sequence says, so that a few bytes could hang the page. */
const REPEATERS = [
  "cursorBackwardTab",
  "cursorForwardTab",
  "deleteLines",
  "insertLines",
  "scrollDown",
  "scrollUp",
];

function boundRepeats(terminal: Terminal): void {
  const handler = terminal._core._inputHandler;
  for (const name of REPEATERS) {
    const repeat = handler[name]?.bind(handler);
    const limit = (): number => (name.endsWith("Tab") ? terminal.cols : terminal.rows);
    handler[name] = (counts, ...rest) =>
      repeat?.(
        counts.map((count) => Math.min(count, limit())),
        ...rest,
      );
  }
}

/** Opens in `parent`, which must be on the page, and keeps to its size until `life` ends. */
export function openScreen(parent: HTMLElement, life: AbortSignal, leave: () => void): Terminal {
  const terminal = new Terminal({
    fontFamily: getComputedStyle(parent).fontFamily,
    // The cache of glyphs cuts the tops off tall ones.
    experimentalCharAtlas: "none",
    // Cells are rounded down to whole pixels, and at this size the usual fonts just fill 8.
    fontSize: 13.4,
    lineHeight: 1.15,
    scrollback: 5000,
    screenReaderMode: true,
    theme: THEME,
  });
  terminal.open(parent);
  boundRepeats(terminal);
  terminal.attachCustomKeyEventHandler((event) => {
    const leaves = event.key === "F6" && event.shiftKey;
    const copies = event.key === "c" && event.ctrlKey && terminal.hasSelection();
    if (leaves) {
      event.preventDefault();
      leave();
    }
    return !leaves && !copies;
  });

  fit(terminal);
  const observer = new ResizeObserver(() => {
    if (parent.offsetHeight) fit(terminal);
  });
  observer.observe(parent);
  life.addEventListener("abort", () => {
    observer.disconnect();
    terminal.dispose();
  });
  return terminal;
}
