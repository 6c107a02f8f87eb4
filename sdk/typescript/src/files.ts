import { type Data, checkData, toText } from "./bytes.js";
import { ignoreNotFound } from "./errors.js";
import type { FileChange, FileEntry, RestoredPath } from "./records.js";
import type { Transport } from "./transport.js";

export interface WriteOptions {
  /** Such as 0o755 or "755". By default the old file's, or 644. */
  mode?: number | string;
}

/** Reads a sandbox or a snapshot. A relative path starts at its session's directory. */
export class ReadableFiles {
  /** @internal */
  protected readonly transport: Transport;
  /** @internal */
  protected readonly route: string;

  /** @internal */
  constructor(transport: Transport, ownerPath: string) {
    this.transport = transport;
    this.route = `${ownerPath}/files`;
  }

  read(path: string): Promise<Uint8Array> {
    return this.transport.bytes(this.route, { path });
  }

  async readText(path: string): Promise<string> {
    return toText(await this.read(path));
  }

  /** Reads in constant memory. Read the stream to its end, or cancel it. */
  readStream(path: string): Promise<ReadableStream<Uint8Array>> {
    return this.transport.stream(this.route, { path });
  }

  async list(path: string): Promise<string[]> {
    return (await this.entries(path)).map((entry) => entry.name);
  }

  async entries(path: string): Promise<FileEntry[]> {
    const reply = await this.transport.json<{ entries: FileEntry[] }>("GET", `${this.route}/list`, {
      query: { path },
    });
    return reply.entries;
  }

  /** Describes a symlink itself, unless `follow` is set. */
  stat(path: string, { follow }: { follow?: boolean } = {}): Promise<FileEntry> {
    return this.transport.json("GET", `${this.route}/stat`, { query: { path, follow } });
  }

  /** Follows symlinks, so one that leads nowhere gives false. */
  async exists(path: string): Promise<boolean> {
    return Boolean(await this.stat(path, { follow: true }).catch(ignoreNotFound));
  }
}

/** The files of a running sandbox. */
export class Files extends ReadableFiles {
  /** Makes missing parents. The file changes in one step, when all the data has arrived. */
  async write(path: string, data: Data, { mode }: WriteOptions = {}): Promise<void> {
    checkData(data);
    const query = {
      path,
      mode: typeof mode === "number" ? mode.toString(8).padStart(3, "0") : mode,
    };
    await this.transport.json("PUT", this.route, { query, data });
  }

  /** Makes missing parents too. A directory that exists is fine. */
  async makeDir(path: string): Promise<void> {
    await this.transport.json("POST", `${this.route}/directory`, { query: { path } });
  }

  /** Removes a file or a whole tree. A missing path is fine. */
  async remove(path: string): Promise<void> {
    const query = { path, recursive: true };
    await this.transport.json("DELETE", this.route, { query }).catch(ignoreNotFound);
  }
}

/** The files of a snapshot. Reading them does not disturb its sandbox. */
export class SnapshotFiles extends ReadableFiles {
  /** Puts a file or a tree back into the running sandbox, and removes what was added under it. */
  restore(path: string | Pick<FileChange, "path" | "path_base64">): Promise<RestoredPath> {
    const file = typeof path === "string" ? { path } : path;
    const json = file.path_base64 ? { path_base64: file.path_base64 } : { path: file.path };
    return this.transport.json("POST", `${this.route}/restore`, { json });
  }
}
