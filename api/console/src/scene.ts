import type { Sandbox, Snapshot } from "cairn-sdk";

import type { Workspace } from "./workspace.js";

/** What the user is looking at. The sandbox's view keeps it up to date for all of its parts. */
export interface Scene {
  readonly workspace: Workspace;
  sandbox: Sandbox;
  /** Newest first. */
  snapshots: Snapshot[];
  /** With none, the sandbox as it is now is selected. */
  selected?: Snapshot;
}

/** One tab of the inspector, for one selection. */
export interface Panel {
  readonly element: HTMLElement;
  update(): void;
}

export function snapshotIn({ snapshots }: Scene, id?: string | null): Snapshot | undefined {
  return snapshots.find((snapshot) => snapshot.id === id);
}

// These give the reason why something cannot be done, or false.

export function unlessRunning({ sandbox: { status } }: Scene): string | false {
  return status !== "running" && `The sandbox must be running, and its status is “${status}”.`;
}

export function unlessSettled(scene: Scene): string | false {
  return scene.sandbox.status !== "stopped" && unlessRunning(scene);
}

export function unlessSound({ selected }: Scene): string | false {
  return Boolean(selected?.damage) && "This snapshot is damaged.";
}
