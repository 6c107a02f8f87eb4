-- Times are RFC 3339 in UTC. A checkpoint is the place of its manifest in the store.

CREATE TABLE meta (
    store_id       TEXT NOT NULL,
    generation     INTEGER NOT NULL DEFAULT 0,  -- counts commits
    snapshot_limit INTEGER NOT NULL DEFAULT 20,
    tested_build   TEXT                         -- the QEMU build that last passed the self-test
) STRICT;
INSERT INTO meta (store_id) VALUES (lower(hex(randomblob(6))));

CREATE TABLE workspaces (
    id   TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE members (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    email        TEXT NOT NULL,
    role         TEXT NOT NULL,
    UNIQUE (workspace_id, email)
) STRICT;

CREATE TABLE keys (
    id         TEXT PRIMARY KEY,
    member_id  TEXT NOT NULL REFERENCES members,
    sha256     TEXT NOT NULL UNIQUE,
    scope      TEXT NOT NULL CHECK (scope IN ('full', 'read_only', 'sandboxes')),
    created_at TEXT NOT NULL
) STRICT;

CREATE TABLE images (
    id          TEXT PRIMARY KEY,
    name        TEXT NOT NULL UNIQUE,
    fingerprint TEXT NOT NULL,
    checkpoint  INTEGER NOT NULL
) STRICT;

-- An image as it is just after booting on one machine.
CREATE TABLE booted_images (
    sequence   INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id   TEXT NOT NULL REFERENCES images ON DELETE CASCADE,
    machine    TEXT NOT NULL,
    checkpoint INTEGER NOT NULL,
    UNIQUE (image_id, machine)
) STRICT;

CREATE TABLE sandboxes (
    sequence          INTEGER PRIMARY KEY AUTOINCREMENT,
    id                TEXT NOT NULL UNIQUE,
    workspace_id      TEXT NOT NULL REFERENCES workspaces,
    member_id         TEXT NOT NULL REFERENCES members,
    name              TEXT NOT NULL,
    vcpus             INTEGER NOT NULL,
    ram_mb            INTEGER NOT NULL,
    disk_gb           INTEGER NOT NULL,
    image_id          TEXT NOT NULL,
    region            TEXT NOT NULL,
    git_repo          TEXT NOT NULL,
    git_branch        TEXT NOT NULL,
    pr_number         INTEGER,
    parent_sandbox_id TEXT,
    created_at        TEXT NOT NULL,
    updated_at        TEXT NOT NULL,
    deleted_at        TEXT,

    status            TEXT NOT NULL CHECK (status IN
        ('creating', 'running', 'stopping', 'stopped', 'starting', 'deleting', 'deleted', 'error')),
    status_reason     TEXT,
    cwd               TEXT NOT NULL,
    env               TEXT NOT NULL,  -- a JSON array of KEY=VALUE
    checkpoint        INTEGER,        -- what it holds when stopped, and otherwise its VM's base
    vm                TEXT,           -- also kept once the VM has died, to find its disk layers
    first_layer       INTEGER NOT NULL DEFAULT 0,
    head_snapshot_id  TEXT,           -- the snapshot last taken or restored
    restoring_id      TEXT            -- a restore that was begun, and must be finished
) STRICT;
CREATE INDEX live_sandboxes ON sandboxes (workspace_id, sequence) WHERE status != 'deleted';

CREATE TABLE snapshots (
    sequence   INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    sandbox_id TEXT NOT NULL REFERENCES sandboxes (id),
    member_id  TEXT NOT NULL REFERENCES members,
    name       TEXT NOT NULL,  -- in NFC
    parent_id  TEXT,
    checkpoint INTEGER NOT NULL,
    cwd        TEXT NOT NULL,
    env        TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    pause_us   INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    UNIQUE (sandbox_id, name)
) STRICT;

CREATE TRIGGER snapshot_has_room BEFORE INSERT ON snapshots
BEGIN
    SELECT RAISE(ABORT, 'name_taken')
    WHERE EXISTS (SELECT 1 FROM snapshots WHERE sandbox_id = NEW.sandbox_id AND name = NEW.name);
    SELECT RAISE(ABORT, 'limit_reached')
    WHERE (SELECT count(*) FROM snapshots WHERE sandbox_id = NEW.sandbox_id)
        >= (SELECT snapshot_limit FROM meta);
END;

-- Calls that came with an Idempotency-Key. A row is written in the same transaction as the change.
CREATE TABLE requests (
    member_id   TEXT NOT NULL REFERENCES members,
    key         TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    subject     TEXT NOT NULL,  -- the ids of what it made or changed, separated by spaces
    created_at  INTEGER NOT NULL,  -- seconds since 1970
    reply       TEXT,           -- unset if the daemon stopped before it answered
    PRIMARY KEY (member_id, key)
) STRICT;
CREATE INDEX requests_by_age ON requests (created_at);
