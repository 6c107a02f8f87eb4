import { type ExportOptions, exportQuery } from "./archives.js";
import type { SandboxInfo, Snapshot } from "./records.js";
import type { Transport } from "./transport.js";

const ROUTE = "/v1/snapshots";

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
  async list(sandboxId?: string): Promise<Snapshot[]> {
    const query = { sandbox: sandboxId };
    return (await this.#transport.json<{ snapshots: Snapshot[] }>("GET", ROUTE, { query }))
      .snapshots;
  }

  get(snapshotId: string): Promise<Snapshot> {
    return this.#transport.json("GET", pathOf(snapshotId));
  }

  create(sandboxId: string, name?: string): Promise<Snapshot> {
    return this.#transport.json("POST", ROUTE, { json: { sandbox_id: sandboxId, name } });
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

  delete(snapshotId: string): Promise<void> {
    return this.#transport.json("DELETE", pathOf(snapshotId));
  }
}
