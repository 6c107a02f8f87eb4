import { type ExportOptions, type ImportOptions, exportQuery } from "./archives.js";
import { attempt } from "./attempt.js";
import { type BisectOptions, type Bisection, bisect } from "./bisect.js";
import { type Data, checkData } from "./bytes.js";
import type { Cairn } from "./client.js";
import { CairnError, TimeoutError } from "./errors.js";
import { type ExecOptions, exec } from "./exec.js";
import { type Environment, fieldsOf } from "./fields.js";
import { Files } from "./files.js";
import { type SnapshotNode, snapshotTree } from "./history.js";
import type { Listener } from "./platform/types.js";
import { type Connection, type ForwardOptions, connect, forward } from "./ports.js";
import { type PruneOptions, prune } from "./prune.js";
import type {
  ExecResult,
  Manifest,
  Network,
  PruneResult,
  SandboxInfo,
  SandboxStatus,
  Snapshot,
} from "./records.js";
import { SANDBOXES, pathOf } from "./routes.js";
import type { DeleteOptions, SnapshotFilter, SnapshotTags } from "./snapshots.js";
import { type Command, CommandHandle, type SpawnOptions } from "./spawn.js";
import { sleep } from "./timing.js";
import type { Query } from "./transport.js";

const NOT_COMING_UP: SandboxStatus[] = ["stopped", "error", "deleting", "deleted"];

/** Where commands run, and with which variables. It is saved, restored and forked with the rest. */
export interface Session {
  cwd?: string;
  env?: Environment;
}

/** Deletes the snapshots that pass either limit, but not named or pinned ones unless told to. */
export interface RetentionOptions {
  keepLast?: number;
  maxAgeSeconds?: number;
  includeNamed?: boolean;
  includePinned?: boolean;
}

/** What the daemon does unasked. A fork inherits it. In `setPolicy`, null clears a field. */
export interface Policy {
  retention?: RetentionOptions | null;
  /** Skips when only idle noise has changed. */
  snapshotEverySeconds?: number | null;
  /** Stops it after this long with no call, no command and little CPU use. */
  idleStopSeconds?: number | null;
  /** Pushes each new snapshot to the bucket in the background. */
  autoPush?: boolean;
}

export interface ForkOptions extends Policy {
  name?: string;
  gitBranch?: string;
  prNumber?: number;
  /** By default the parent's, or else "outbound" if the host offers it. */
  network?: Network;
}

export interface WaitOptions {
  /** By default 120,000. */
  timeoutMs?: number;
  /** By default 1,000. */
  intervalMs?: number;
}

/** One virtual machine. Calls that change it keep `record` up to date. */
export class Sandbox {
  readonly client: Cairn;
  readonly id: string;
  readonly files: Files;
  readonly #path: string;
  #record: SandboxInfo;

  /** @internal */
  constructor(client: Cairn, record: SandboxInfo) {
    this.client = client;
    this.id = record.id;
    this.#path = pathOf(SANDBOXES, record.id);
    this.#record = record;
    this.files = new Files(client.transport, this.#path);
  }

  get name(): string {
    return this.#record.name;
  }

  get status(): SandboxStatus {
    return this.#record.status;
  }

  /** A copy of the record that the daemon last gave. */
  get record(): SandboxInfo {
    return structuredClone(this.#record);
  }

  toJSON(): SandboxInfo {
    return this.record;
  }

  refresh(): Promise<this> {
    return this.#update("GET", "");
  }

  /** Hibernates, keeping the RAM. */
  stop(): Promise<this> {
    return this.#update("POST", "/stop");
  }

  /** Resumes. With `cold`, drops the RAM and boots the disk. */
  start(options: { cold?: boolean } = {}): Promise<this> {
    return this.#update("POST", "/start", options);
  }

  /** Deletes the sandbox and its snapshots. Its forks go on. */
  async delete({ force }: DeleteOptions = {}): Promise<void> {
    this.#record = await this.client.request("DELETE", this.#path, undefined, { force });
  }

  /** Changes the fields given. `env` replaces all the session's variables. */
  setSession(session: Session): Promise<this> {
    return this.#update("PATCH", "", session);
  }

  /** Changes the fields given. */
  setPolicy(policy: Policy): Promise<this> {
    return this.#update("PATCH", "", policy);
  }

  async waitUntilRunning({
    timeoutMs = 120_000,
    intervalMs = 1000,
  }: WaitOptions = {}): Promise<this> {
    const deadline = performance.now() + timeoutMs;
    while ((await this.refresh()).status !== "running") {
      const state = `sandbox ${this.id} is ${this.status}`;
      if (NOT_COMING_UP.includes(this.status)) throw new CairnError(409, "invalid_state", state);
      const left = deadline - performance.now();
      if (left <= 0) throw new TimeoutError(`${state} after ${timeoutMs} ms`);
      await sleep(Math.min(intervalMs, left), this.client.transport.options.signal);
    }
    return this;
  }

  /** Makes a running copy, RAM and all. */
  async fork(options: ForkOptions = {}): Promise<Sandbox> {
    return new Sandbox(this.client, await this.#call("POST", "/fork", options));
  }

  /** Makes `count` copies of one instant: all of them, or none. */
  async forks(count: number, options: ForkOptions = {}): Promise<Sandbox[]> {
    const reply = await this.#call<{ sandboxes: SandboxInfo[] }>("POST", "/forks", {
      ...options,
      count,
    });
    return reply.sandboxes.map((record) => new Sandbox(this.client, record));
  }

  /** Runs a command to its end. Any exit code is a result, unless `check` is set. */
  exec(command: Command, options: ExecOptions = {}): Promise<ExecResult> {
    return exec(this.client.transport, this.#path, command, options);
  }

  /** Starts a command, or with none a login shell. */
  spawn(command?: Command, options: SpawnOptions = {}): CommandHandle {
    return new CommandHandle(this.client.transport, this.#path, command, options);
  }

  /** Saves the disk, the RAM and the session. */
  snapshot(name?: string, tags: SnapshotTags = {}): Promise<Snapshot> {
    return this.client.snapshots.create(this.id, name, tags);
  }

  /** Newest first. */
  snapshots(filter: SnapshotFilter = {}): Promise<Snapshot[]> {
    return this.client.snapshots.list(this.id, filter);
  }

  /** Its snapshots by descent: the roots, oldest first. */
  async history(): Promise<SnapshotNode[]> {
    return snapshotTree(await this.snapshots());
  }

  /** Rolls back to one of this sandbox's own snapshots, given as a record or an id. */
  async restore(snapshot: Snapshot | string): Promise<this> {
    const { id, sandbox_id: owner } =
      typeof snapshot === "string" ? await this.client.snapshots.get(snapshot) : snapshot;
    if (owner !== this.id) {
      throw new CairnError(0, "wrong_sandbox", `snapshot ${id} is of ${owner}, not of ${this.id}`);
    }
    this.#record = (await this.client.snapshots.restore(id)).sandbox;
    return this;
  }

  /** Gives the files and the session, at one instant, as a .tar.gz. */
  exportSnapshot(options: ExportOptions = {}): Promise<Uint8Array<ArrayBuffer>> {
    return this.client.transport.bytes(`${this.#path}/archive`, exportQuery(options));
  }

  /** Exports in constant memory. Read the stream to its end, or cancel it. */
  exportSnapshotStream(options: ExportOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return this.client.transport.stream(`${this.#path}/archive`, exportQuery(options));
  }

  /** Merges an archive in: all of it, or nothing. Gives its manifest, or null if it has none. */
  async importSnapshot(data: Data, options: ImportOptions = {}): Promise<Manifest | null> {
    checkData(data);
    const { manifest } = await this.client.transport.json<{ manifest: Manifest | null }>(
      "PUT",
      `${this.#path}/archive`,
      { query: fieldsOf(options) as Query, data },
    );
    await this.refresh();
    return manifest;
  }

  /** Runs a command in a throwaway fork, and removes what it did not read under `directory`. */
  prune(command: Command, options: PruneOptions): Promise<PruneResult> {
    return prune(this.client.transport, this.#path, command, options);
  }

  /** Runs `work`, and rolls the sandbox back if it throws. Gives its result, or rethrows. */
  attempt<T>(work: (sandbox: this) => T | Promise<T>): Promise<T> {
    return attempt(
      this,
      () => work(this),
      (record) => (this.#record = record),
    );
  }

  /** Finds the first snapshot in which a command fails, by running it in throwaway forks. */
  bisect(command: Command, options: BisectOptions = {}): Promise<Bisection> {
    return bisect(this, command, options);
  }

  /** Opens one TCP connection to a server in the guest, which needs no network. */
  connect(port: number): Promise<Connection> {
    return connect(this.client.transport, this.#path, port);
  }

  /** In Node, listens on a local port that leads to the guest's, also after a restore. */
  forward(port: number, options: ForwardOptions = {}): Promise<Listener> {
    return forward(this.client.transport, this.#path, port, options);
  }

  #call<T>(method: string, route: string, options?: object): Promise<T> {
    return this.client.request(method, this.#path + route, options && fieldsOf(options));
  }

  async #update(method: string, route: string, options?: object): Promise<this> {
    this.#record = await this.#call(method, route, options);
    return this;
  }
}
