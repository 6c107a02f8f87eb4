import { type Arrival, type ArrivalOptions, arrive } from "./arrival.js";
import type { Cairn } from "./client.js";
import { fieldsOf } from "./fields.js";
import { type Page, itemsFrom } from "./pages.js";
import type { BucketListing, BucketProblem, SandboxInfo } from "./records.js";
import { pathOf } from "./routes.js";
import { Sandbox } from "./sandbox.js";

const ROUTE = "/v1/bucket/snapshots";

export interface Recovery {
  sandboxes: Sandbox[];
  /** How many snapshots came. */
  recovered: number;
  /** Those that did not, and why. */
  left: BucketProblem[];
  received_bytes: number;
}

type RecoveryReply = Omit<Recovery, "sandboxes"> & { sandboxes: SandboxInfo[] };

/** The workspace's snapshots in the bucket that hosts share. */
export class Bucket {
  readonly #client: Cairn;

  /** @internal */
  constructor(client: Cairn) {
    this.#client = client;
  }

  /** What all hosts have pushed, newest first. */
  async list({ pageSize: limit = 1000 }: { pageSize?: number } = {}): Promise<BucketListing> {
    const fetchPage = (cursor?: string) =>
      this.#client.request<Page & BucketListing>("GET", ROUTE, undefined, { limit, cursor });
    const all: BucketListing = { snapshots: [], unreadable: [] };
    for await (const page of itemsFrom(await fetchPage(), (page) => [page], fetchPage)) {
      all.snapshots.push(...page.snapshots);
      all.unreadable.push(...page.unreadable);
    }
    // Pages follow the order of ids.
    all.snapshots.sort(
      (a, b) => Date.parse(b.created_at) - Date.parse(a.created_at) || b.sequence - a.sequence,
    );
    return all;
  }

  /** As `sandboxes.load`, for a snapshot in the bucket. */
  pull(snapshotId: string, options: ArrivalOptions = {}): Promise<Arrival> {
    return arrive(this.#client, "POST", `${pathOf(ROUTE, snapshotId)}/pull`, {
      json: fieldsOf(options),
    });
  }

  /** Hosts keep their own copies. */
  delete(snapshotId: string): Promise<void> {
    return this.#client.request("DELETE", pathOf(ROUTE, snapshotId));
  }

  /** Pulls all that this host lacks, or what one region pushed, into stopped sandboxes. */
  async recover(options: { region?: string } = {}): Promise<Recovery> {
    const reply = await this.#client.transport.json<RecoveryReply>("POST", "/v1/bucket/recover", {
      json: options,
      workMs: Infinity,
    });
    const sandboxes = reply.sandboxes.map((record) => new Sandbox(this.#client, record));
    return { ...reply, sandboxes };
  }
}
