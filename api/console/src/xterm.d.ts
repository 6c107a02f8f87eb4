// Debian ships xterm.js without its types. These are the parts that the console uses.

declare module "xterm" {
  export class Terminal {
    constructor(options: {
      experimentalCharAtlas: "none";
      fontFamily: string;
      fontSize: number;
      lineHeight: number;
      scrollback: number;
      screenReaderMode: boolean;
      theme: Record<string, string>;
    });
    readonly rows: number;
    readonly cols: number;
    readonly _core: { _inputHandler: Record<string, (parameters: number[]) => void> };
    open(parent: HTMLElement): void;
    write(text: string): void;
    focus(): void;
    hasSelection(): boolean;
    dispose(): void;
    on(event: "data", listener: (text: string) => void): void;
    on(event: "resize", listener: () => void): void;
    attachCustomKeyEventHandler(isForTerminal: (event: KeyboardEvent) => boolean): void;
  }
}

declare module "xterm/lib/addons/fit/fit.js" {
  export function fit(terminal: import("xterm").Terminal): void;
}
