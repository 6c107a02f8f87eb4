import { type Arrival, type ArrivalOptions, arrive } from "./arrival.js";
import type { Data } from "./bytes.js";
import type { Cairn } from "./client.js";
import { fieldsOf } from "./fields.js";
import type { SandboxInfo, SandboxStatus } from "./records.js";
import { SANDBOXES, pathOf } from "./routes.js";
import { type ForkOptions, Sandbox, type Session } from "./sandbox.js";
import type { Query } from "./transport.js";
import { uploadOf } from "./uploads.js";

export interface CreateOptions extends ForkOptions, Session {
  vcpus?: number;
  ramMb?: number;
  diskGb?: number;
  /** A name or an id. */
  image?: string;
  /** Starts from this snapshot, with its size and session, in place of an image. */
  snapshotId?: string;
  region?: string;
  gitRepo?: string;
}

export interface ListOptions {
  status?: SandboxStatus | readonly SandboxStatus[];
}

/** The workspace's sandboxes. */
export class Sandboxes {
  readonly #client: Cairn;

  /** @internal */
  constructor(client: Cairn) {
    this.#client = client;
  }

  /** Resolves when the sandbox is running. */
  async create(options: CreateOptions = {}): Promise<Sandbox> {
    return new Sandbox(
      this.#client,
      await this.#client.request("POST", SANDBOXES, fieldsOf(options)),
    );
  }

  /** Makes a sandbox from what `snapshots.save` wrote. A string is the path of a local file. */
  async load(file: Data, options: ArrivalOptions = {}): Promise<Arrival> {
    const query = fieldsOf(options) as Query;
    return arrive(this.#client, "PUT", "/v1/load", { query, data: uploadOf(file) });
  }

  /** Takes an id, and finds deleted sandboxes too. */
  async get(id: string): Promise<Sandbox> {
    return new Sandbox(this.#client, await this.#client.request("GET", pathOf(SANDBOXES, id)));
  }

  /** Oldest first, without the deleted ones. */
  async list({ status }: ListOptions = {}): Promise<Sandbox[]> {
    const query = { status: status && [status].flat().join(",") };
    const reply = await this.#client.request<{ sandboxes: SandboxInfo[] }>(
      "GET",
      SANDBOXES,
      undefined,
      query,
    );
    return reply.sandboxes.map((record) => new Sandbox(this.#client, record));
  }
}
