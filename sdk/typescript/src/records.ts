// What the daemon answers, under the API's own field names.

export type SandboxStatus =
  "creating" | "running" | "stopping" | "stopped" | "starting" | "deleting" | "deleted" | "error";

export type Network = "outbound" | "none";

export interface Creator {
  member_id: string;
  email: string;
}

export interface Retention {
  keep_last: number | null;
  max_age_seconds: number | null;
  include_named: boolean;
  include_pinned: boolean;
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
  network: Network;
  retention: Retention | null;
  snapshot_every_seconds: number | null;
  idle_stop_seconds: number | null;
  auto_push: boolean;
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
  labels: Record<string, string>;
  pinned: boolean;
  expires_at: string | null;
  origin: "named" | "unnamed" | "scheduled";
  /** Why it cannot be restored. */
  damage: string | null;
  /** What this host knows of it in the bucket. */
  bucket: BucketState | null;
  created_by: Creator;
  created_at: string;
}

export interface BucketState {
  /** The snapshot's id there. */
  id: string;
  state: "pending" | "pushed";
  /** Why the last try at a pending one failed. */
  error: string | null;
}

export interface Pushed {
  snapshot: Snapshot;
  sent_bytes: number;
}

/** A snapshot in the bucket. Its ids and `region` are those of the host that it came from. */
export interface PushedSnapshot
  extends
    Pick<Snapshot, "id" | "name" | "sandbox_id" | "sandbox_name" | "parent_id" | "labels">,
    Pick<SandboxInfo, "region" | "vcpus" | "ram_mb" | "disk_gb"> {
  created_at: string;
  /** Orders a sandbox's snapshots of the same second. */
  sequence: number;
  /** By the push that completed it. */
  sent_bytes: number;
  accelerator: Status["accelerator"];
  cpu_model: string;
  machine_type: string;
}

export interface BucketProblem {
  id: string;
  problem: string;
}

export interface BucketListing {
  snapshots: PushedSnapshot[];
  unreadable: BucketProblem[];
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

/** What one side of a diff has at a path. */
export interface FileVersion extends Omit<FileEntry, "name" | "name_base64"> {
  uid: number;
  gid: number;
}

export interface FileChange {
  path: string;
  /** The path's bytes, if they are not UTF-8. */
  path_base64?: string;
  change: "added" | "modified" | "deleted";
  before: FileVersion | null;
  after: FileVersion | null;
  /** If it was asked for, and a text file's contents differ. */
  patch?: string;
  patch_omitted?: "binary" | "too_large";
}

export interface GuestProcess {
  pid: number;
  command: string;
}

export interface ProcessChanges {
  started: GuestProcess[];
  ended: GuestProcess[];
}

export interface RestoredPath {
  path: string;
  path_base64?: string;
  /** How many paths differed, and were put back. */
  restored: number;
  /** How many had been added. */
  removed: number;
}

export type CairnEvent =
  | { type: "sandbox.status"; sandbox_id: string; status: SandboxStatus; at: string }
  | { type: "sandbox.updated"; sandbox_id: string; at: string }
  | {
      type: "snapshot.created" | "snapshot.updated" | "snapshot.deleted";
      sandbox_id: string;
      snapshot_id: string;
      at: string;
    }
  /** Events were missed, so lists must be read again. */
  | { type: "reset" };

export interface Holding {
  id: string;
  name: string;
  /** What deleting it alone would free. */
  frees_bytes: number;
}

export interface Usage {
  /** By the workspace's sandboxes and snapshots, beyond their images. */
  used_bytes: number;
  /** On the host's disk. */
  free_bytes: number;
  sandboxes: (Holding & { snapshots: Holding[] })[];
}

export type Scope = "full" | "read_only" | "sandboxes" | "fleet";
export type Role = "owner" | "member";

export interface Member {
  id: string;
  email: string;
  role: Role;
}

export interface Identity {
  org: { id: string; name: string; plan: string };
  member: Member;
  token_id: string;
  scope: Scope;
  operator: boolean;
}

export type Health = "operational" | "degraded" | "down";

export interface Status {
  state: Health;
  components: { id: string; name: string; state: Health; detail?: string }[];
  checked_at: string;
  version: string;
  accelerator: "kvm" | "tcg";
  page_tracking: "exact" | "pagemap";
  spares_ready: number;
  /** What guests can get on this host. */
  network: Network;
  /** Why that is "none". */
  network_reason: string | null;
}

export interface Image extends Pick<SandboxInfo, "cwd" | "env"> {
  id: string;
  name: string;
  kind: "default" | "imported" | "built" | "template";
  /** The reference that was pulled, the packages that were added, or the snapshot's id. */
  source: string | null;
  size_bytes: number;
  created_at: string;
  created_by: Creator | null;
}

export interface Key {
  id: string;
  name: string;
  scope: Scope;
  operator: boolean;
  workspace: { id: string; name: string };
  member: Member;
  created_at: string;
  expires_at: string | null;
}

export interface NewKey extends Key {
  /** The secret, which is shown only this once. */
  key: string;
}

export interface AuditEntry {
  at: string;
  /** Such as "snapshot.restore". */
  action: string;
  /** The id of what it was done to. */
  target: string | null;
  /** The id of what it made. */
  result: string | null;
  /** "ok", an error's code or "disconnected". Null if it has not ended, or the daemon died. */
  outcome: string | null;
  /** This and the next two are null for the daemon's own work. */
  key_id: string | null;
  email: string | null;
  address: string | null;
}
