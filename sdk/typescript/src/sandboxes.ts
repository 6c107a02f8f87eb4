import type { Cairn } from "./client.js";
import { fieldsOf } from "./fields.js";
import type { SandboxInfo, SandboxStatus } from "./records.js";
import { type ForkOptions, SANDBOXES, Sandbox, type Session, pathOf } from "./sandbox.js";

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

  /** Takes an id, and finds deleted sandboxes too. */
  async get(id: string): Promise<Sandbox> {
    return new Sandbox(this.#client, await this.#client.request("GET", pathOf(id)));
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
