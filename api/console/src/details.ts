import type { SandboxInfo, Snapshot } from "cairn-sdk";

import { type Child, h, setChildren } from "./dom.js";
import { bytes, duration, fullTime } from "./format.js";
import { type Place, linkTo } from "./place.js";
import { type Panel, type Scene, snapshotIn } from "./scene.js";

type Facts = Record<string, Child>;

function code(text?: string | null): Child {
  return text && h("code", {}, text);
}

function link(name: string | undefined, place: Place): Child {
  return name && h("a", { href: linkTo(place) }, name);
}

function snapshotLink(scene: Scene, id: string | null): Child {
  const snapshot = snapshotIn(scene, id);
  return link(snapshot?.name, { sandbox: scene.sandbox.id, snapshot: snapshot?.id });
}

function seconds(count?: number | null): Child {
  return count ? duration(count * 1000) : null;
}

function snapshotFacts(scene: Scene, snapshot: Snapshot): Facts {
  const labels = Object.entries(snapshot.labels).map(([key, value]) =>
    h("span", { class: "chip" }, `${key}=${value}`),
  );
  return {
    Id: code(snapshot.id),
    Taken: fullTime(snapshot.created_at),
    By: snapshot.origin === "scheduled" ? "The schedule" : snapshot.created_by.email,
    Parent: snapshotLink(scene, snapshot.parent_id),
    "Added to the store": bytes(snapshot.size_bytes),
    "Paused the guest for": duration(snapshot.pause_ms),
    Pinned: snapshot.pinned ? "Yes" : "No",
    Expires: !snapshot.pinned && snapshot.expires_at && fullTime(snapshot.expires_at),
    Labels: labels.length > 0 && h("span", { class: "chips" }, ...labels),
  };
}

function sandboxFacts(scene: Scene, record: SandboxInfo): Facts {
  const parent = scene.workspace.sandbox(record.parent_sandbox_id);
  return {
    Id: code(record.id),
    Created: fullTime(record.created_at),
    By: record.created_by.email,
    "Continues from": snapshotLink(scene, record.head_snapshot_id),
    "Forked from": link(parent?.name, { sandbox: parent?.id }) ?? code(record.parent_sandbox_id),
    Image: code(record.image_id),
    Directory: code(record.cwd),
    Repository: record.git_repo,
    Branch: record.git_branch,
    "Pull request": record.pr_number?.toString(),
    "Snapshots every": seconds(record.snapshot_every_seconds),
    "Keeps the last": record.retention?.keep_last?.toString(),
    "Keeps snapshots for": seconds(record.retention?.max_age_seconds),
    "Stops when idle for": seconds(record.idle_stop_seconds),
  };
}

/** The record of the selected snapshot, or of the sandbox. */
export class Details implements Panel {
  readonly element = h("dl", { class: "details" });

  constructor(private readonly scene: Scene) {}

  update(): void {
    const { scene } = this;
    const facts = scene.selected
      ? snapshotFacts(scene, scene.selected)
      : sandboxFacts(scene, scene.sandbox.record);
    const rows = Object.entries(facts).flatMap(([term, value]) =>
      value ? [h("dt", {}, term), h("dd", {}, value)] : [],
    );
    const text = rows.map((row) => row.textContent).join("");
    if (text !== this.element.textContent) setChildren(this.element, ...rows);
  }
}
