import { type ExportOptions, exportQuery } from "./archives.js";
import { type Diff, type DiffOptions, diff } from "./diff.js";
import { fieldsOf, pairsOf } from "./fields.js";
import { SnapshotFiles } from "./files.js";
import type { SandboxInfo, Snapshot } from "./records.js";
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

function pathOf(snapshotId: string): string {
  return `${ROUTE}/${encodeURIComponent(snapshotId)}`;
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
    return this.#transport.json("GET", pathOf(snapshotId));
  }

  create(sandboxId: string, name?: string, tags: SnapshotTags = {}): Promise<Snapshot> {
    return this.#transport.json("POST", ROUTE, { json: fieldsOf({ ...tags, sandboxId, name }) });
  }

  /** Replaces each field that is given. Null clears the labels or the expiry. */
  update(snapshotId: string, tags: SnapshotTags): Promise<Snapshot> {
    return this.#transport.json("PATCH", pathOf(snapshotId), { json: fieldsOf(tags) });
  }

  /** What has changed since the snapshot, or from it to another. */
  diff(snapshotId: string, options: DiffOptions = {}): Promise<Diff> {
    return diff(this.#transport, pathOf(snapshotId), options);
  }

  files(snapshotId: string): SnapshotFiles {
    return new SnapshotFiles(this.#transport, pathOf(snapshotId));
  }

  /** Rolls back the sandbox that owns the snapshot, whichever it is. */
  restore(snapshotId: string): Promise<{ snapshot: Snapshot; sandbox: SandboxInfo }> {
    return this.#transport.json("POST", `${pathOf(snapshotId)}/restore`);
  }

  /** Gives the snapshot's files and session as a .tar.gz. */
  export(snapshotId: string, options: ExportOptions = {}): Promise<Uint8Array<ArrayBuffer>> {
    return this.#transport.bytes(`${pathOf(snapshotId)}/archive`, exportQuery(options));
  }

  /** Exports in constant memory. Read the stream to its end, or cancel it. */
  exportStream(
    snapshotId: string,
    options: ExportOptions = {},
  ): Promise<ReadableStream<Uint8Array>> {
    return this.#transport.stream(`${pathOf(snapshotId)}/archive`, exportQuery(options));
  }

  delete(snapshotId: string, { force }: DeleteOptions = {}): Promise<void> {
    return this.#transport.json("DELETE", pathOf(snapshotId), { query: { force } });
  }
}
