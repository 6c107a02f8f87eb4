import { platform } from "#platform";

import { type ExportOptions, exportQuery } from "./archives.js";
import { type Diff, type DiffOptions, diff } from "./diff.js";
import { fieldsOf, pairsOf } from "./fields.js";
import { SnapshotFiles } from "./files.js";
import type { Pushed, SandboxInfo, Snapshot } from "./records.js";
import { pathOf } from "./routes.js";
import type { Transport } from "./transport.js";

const ROUTE = "/v1/snapshots";

export interface SnapshotTags {
  labels?: Record<string, string> | null;
  /** It does not expire, and deleting it or its sandbox needs `force`. */
  pinned?: boolean;
  /** It is deleted then. */
  expiresAt?: Date | string | null;
}

export interface SnapshotFilter {
  /** Only those that have all of these. */
  labels?: Record<string, string>;
}

export interface DeleteOptions {
  /** Goes ahead in spite of a pin. */
  force?: boolean;
}

export interface SaveOptions {
  /** Only the disk, as a qcow2 image. */
  disk?: boolean;
}

function fileOf(snapshotId: string, { disk }: SaveOptions): string {
  return `${pathOf(ROUTE, snapshotId)}/${disk ? "disk" : "full"}`;
}

/** The workspace's snapshots, by id. */
export class Snapshots {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Newest first: all of them, or one sandbox's. */
  async list(sandboxId?: string, { labels }: SnapshotFilter = {}): Promise<Snapshot[]> {
    const query = { sandbox: sandboxId, label: pairsOf(labels) };
    return (await this.#transport.json<{ snapshots: Snapshot[] }>("GET", ROUTE, { query }))
      .snapshots;
  }

  get(snapshotId: string): Promise<Snapshot> {
    return this.#transport.json("GET", pathOf(ROUTE, snapshotId));
  }

  create(sandboxId: string, name?: string, tags: SnapshotTags = {}): Promise<Snapshot> {
    return this.#transport.json("POST", ROUTE, { json: fieldsOf({ ...tags, sandboxId, name }) });
  }

  /** Replaces each field that is given. Null clears the labels or the expiry. */
  update(snapshotId: string, tags: SnapshotTags): Promise<Snapshot> {
    return this.#transport.json("PATCH", pathOf(ROUTE, snapshotId), { json: fieldsOf(tags) });
  }

  /** What has changed since the snapshot, or from it to another. */
  diff(snapshotId: string, options: DiffOptions = {}): Promise<Diff> {
    return diff(this.#transport, pathOf(ROUTE, snapshotId), options);
  }

  files(snapshotId: string): SnapshotFiles {
    return new SnapshotFiles(this.#transport, pathOf(ROUTE, snapshotId));
  }

  /** Rolls back the sandbox that owns the snapshot, whichever it is. */
  restore(snapshotId: string): Promise<{ snapshot: Snapshot; sandbox: SandboxInfo }> {
    return this.#transport.json("POST", `${pathOf(ROUTE, snapshotId)}/restore`);
  }

  /** Gives the snapshot's files and session as a .tar.gz. */
  export(snapshotId: string, options: ExportOptions = {}): Promise<Uint8Array<ArrayBuffer>> {
    return this.#transport.bytes(`${pathOf(ROUTE, snapshotId)}/archive`, exportQuery(options));
  }

  /** Exports in constant memory. Read the stream to its end, or cancel it. */
  exportStream(
    snapshotId: string,
    options: ExportOptions = {},
  ): Promise<ReadableStream<Uint8Array>> {
    return this.#transport.stream(`${pathOf(ROUTE, snapshotId)}/archive`, exportQuery(options));
  }

  /**
   * In Node, writes all of it, RAM included, to a local file, and gives the file's size. The file
   * gets its name only when it is whole, and only its owner can read it.
   */
  async save(snapshotId: string, path: string, options: SaveOptions = {}): Promise<number> {
    return platform.saveFile(path, () => this.#transport.chunks(fileOf(snapshotId, options), {}));
  }

  /** Gives that file as a stream. Read it to its end, or cancel it. */
  saveStream(snapshotId: string, options: SaveOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return this.#transport.stream(fileOf(snapshotId, options), {});
  }

  /** Sends the bucket what it lacks of the snapshot, and with `verify` what is damaged. */
  push(snapshotId: string, options: { verify?: boolean } = {}): Promise<Pushed> {
    const path = `${pathOf(ROUTE, snapshotId)}/push`;
    return this.#transport.json("POST", path, { json: options, workMs: Infinity });
  }

  delete(snapshotId: string, { force }: DeleteOptions = {}): Promise<void> {
    return this.#transport.json("DELETE", pathOf(ROUTE, snapshotId), { query: { force } });
  }
}
