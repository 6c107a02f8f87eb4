// What the daemon answers, under the API's own field names.

export type SandboxStatus =
  "creating" | "running" | "stopping" | "stopped" | "starting" | "deleting" | "deleted" | "error";

export interface Creator {
  member_id: string;
  email: string;
}

export interface SandboxInfo {
  id: string;
  name: string;
  status: SandboxStatus;
  /** Why it is in error, or why the daemon stopped it. */
  status_reason: string | null;
  vcpus: number;
  ram_mb: number;
  disk_gb: number;
  image_id: string;
  region: string;
  git_repo: string;
  git_branch: string;
  pr_number: number | null;
  max_cost_micros: null;
  parent_sandbox_id: string | null;
  /** The snapshot last taken or restored. */
  head_snapshot_id: string | null;
  created_at: string;
  updated_at: string;
  deleted_at: string | null;
  created_by: Creator;
  /** The session's directory. A read-only key does not see it. */
  cwd?: string;
  /** The session's variables, as KEY=VALUE. A read-only key does not see them. */
  env?: string[];
}

export interface Snapshot {
  id: string;
  sandbox_id: string;
  sandbox_name: string;
  name: string;
  include_ram: true;
  /** The nearest surviving snapshot that this one descends from. */
  parent_id: string | null;
  /** What taking it added to the store. */
  size_bytes: number;
  /** How long the guest's processes stood still. */
  pause_ms: number;
  created_by: Creator;
  created_at: string;
}

export interface Exit {
  /** -1 after a signal or a time-out. */
  exit_code: number;
  signal?: string;
  timed_out?: boolean;
  oom_killed?: boolean;
}

export interface ExecResult extends Exit {
  stdout: string;
  stderr: string;
  duration_ms: number;
  stdout_truncated?: boolean;
  stderr_truncated?: boolean;
}

export interface FileEntry {
  name: string;
  /** The name's bytes, if they are not UTF-8. */
  name_base64?: string;
  type: "file" | "directory" | "symlink" | "other";
  size: number;
  /** The permissions in octal, such as "644". */
  mode: string;
  modified_at: string;
  /** Where a symlink points. */
  target?: string;
  /** The target's bytes, if they are not UTF-8. */
  target_base64?: string;
}

/** An archive's lifo-snapshot.json. Its maker chose the fields, and nothing checks their types. */
export interface Manifest {
  version?: number;
  savedAt?: string;
  cwd?: string;
  env?: Record<string, string>;
  /** The directory that was mounted on the saver's machine. */
  mountPath?: string;
  /** The image that the files differ from. */
  image?: string;
  /** The paths of that image's files that were removed. */
  deleted?: string[];
  [field: string]: unknown;
}

/** The first three count regular files. */
export interface PruneResult {
  before: number;
  after: number;
  deleted: number;
  freed_bytes: number;
}
