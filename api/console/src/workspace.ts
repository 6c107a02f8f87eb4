import type { Cairn, CairnEvent, Identity, Sandbox, Snapshot } from "cairn-sdk";

import { currentPlace } from "./place.js";
import { pause } from "./time.js";

/** However many events come, the lists are read no more often than this. */
const EVENT_PAUSE_MS = 100;
const RETRY_MS = 2000;

/** The workspace's sandboxes and the open one's snapshots, kept up to date by its events. */
export class Workspace {
  sandboxes?: Sandbox[];
  /** Why the lists could not be read, the last time. */
  failure?: unknown;
  live = true;
  /** Counts the times that the open sandbox's files may have been replaced. */
  rewrites = 0;
  onChange?: () => void;

  #history?: { sandboxId: string; snapshots: Snapshot[] };
  #reading: Promise<void> = Promise.resolve();
  #queued?: Promise<void>;
  #timer?: number;
  #listening = new AbortController();

  constructor(
    readonly cairn: Cairn,
    readonly identity: Identity,
    readonly life: AbortSignal,
  ) {
    // A browser has six connections for all its tabs, so a hidden one gives its stream up.
    document.addEventListener("visibilitychange", () => this.#listen(), { signal: life });
    life.addEventListener("abort", () => {
      this.onChange = undefined;
      this.#listening.abort();
    });
    this.#listen();
  }

  get canAct(): boolean {
    return this.identity.scope !== "read_only";
  }

  sandbox(id: string | null | undefined): Sandbox | undefined {
    return this.sandboxes?.find((sandbox) => sandbox.id === id);
  }

  /** Newest first, or nothing while they are being read. */
  snapshotsOf(sandboxId: string): Snapshot[] | undefined {
    return this.#history?.sandboxId === sandboxId ? this.#history.snapshots : undefined;
  }

  /** Resolves when lists that were read after this call are shown. */
  refresh(): Promise<void> {
    return (this.#queued ??= this.#reading.then(() => {
      this.#queued = undefined;
      return (this.#reading = this.#read());
    }));
  }

  refreshFiles(): Promise<void> {
    this.rewrites++;
    return this.refresh();
  }

  async #read(): Promise<void> {
    const openId = currentPlace().sandbox;
    try {
      const sandboxes = await this.cairn.sandboxes.list();
      const open = sandboxes.find(({ id }) => id === openId);
      this.#history = open && { sandboxId: open.id, snapshots: await open.snapshots() };
      this.sandboxes = sandboxes;
      this.failure = undefined;
    } catch (error) {
      this.failure = error;
      if (!this.life.aborted) this.#refreshIn(RETRY_MS);
    }
    this.onChange?.();
  }

  #refreshIn(ms: number): void {
    if (this.#timer !== undefined) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      void this.refresh();
    }, ms);
  }

  #setLive(live: boolean): void {
    this.live = live;
    this.onChange?.();
    if (live) void this.refresh();
  }

  #hear(event: CairnEvent): void {
    const isOpen = event.type === "reset" || event.sandbox_id === currentPlace().sandbox;
    if (isOpen && event.type === "sandbox.status" && event.status === "running") this.rewrites++;
    if (isOpen || event.type.startsWith("sandbox.")) this.#refreshIn(EVENT_PAUSE_MS);
  }

  #listen(): void {
    this.#listening.abort();
    this.#listening = new AbortController();
    if (!document.hidden) void this.#follow(this.#listening.signal);
  }

  /** Once it is open, the SDK's stream reconnects by itself. */
  async #follow(signal: AbortSignal): Promise<void> {
    const onConnection = (up: boolean): void => this.#setLive(up);
    do {
      try {
        const events = await this.cairn.events({ signal, onConnection });
        this.#setLive(true);
        for await (const event of events) this.#hear(event);
      } catch {
        if (signal.aborted) return;
        this.#setLive(false);
        this.#refreshIn(0);
        await pause(RETRY_MS);
      }
    } while (!signal.aborted);
  }
}
