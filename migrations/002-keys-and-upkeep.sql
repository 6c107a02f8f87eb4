ALTER TABLE meta ADD scrubbed_at INTEGER NOT NULL DEFAULT 0;  -- seconds since 1970
UPDATE meta SET scrubbed_at = unixepoch();

ALTER TABLE keys ADD name TEXT NOT NULL DEFAULT '';
ALTER TABLE keys ADD operator INTEGER NOT NULL DEFAULT 0;
ALTER TABLE keys ADD expires_at TEXT;
UPDATE keys SET name = 'client.env', operator = 1;
CREATE INDEX keys_by_member ON keys (member_id);

-- Who did what. It outlasts the keys that it names.
CREATE TABLE audit (
    workspace_id TEXT NOT NULL,
    sequence     INTEGER NOT NULL,  -- within the workspace
    at           TEXT NOT NULL,
    action       TEXT NOT NULL,
    target       TEXT,
    result       TEXT,
    outcome      TEXT,              -- unset until it ends, and for ever if the daemon died first
    key_id       TEXT,              -- these three are unset for the daemon's own work
    member_id    TEXT,
    address      TEXT,
    PRIMARY KEY (workspace_id, sequence)
) STRICT, WITHOUT ROWID;

-- For the numbers, 0 means never.
ALTER TABLE sandboxes ADD keep_last INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD max_age_seconds INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD include_named INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD include_pinned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD snapshot_every_seconds INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD idle_stop_seconds INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sandboxes ADD resumes INTEGER NOT NULL DEFAULT 0;  -- when the next daemon starts
CREATE INDEX sandboxes_with_retention ON sandboxes (id)
    WHERE status != 'deleted' AND keep_last + max_age_seconds > 0;

ALTER TABLE snapshots ADD origin TEXT NOT NULL DEFAULT 'named'
    CHECK (origin IN ('named', 'unnamed', 'scheduled'));
ALTER TABLE snapshots ADD labels TEXT NOT NULL DEFAULT '{}';  -- a JSON object of strings
ALTER TABLE snapshots ADD pinned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE snapshots ADD expires_at TEXT;
ALTER TABLE snapshots ADD damage TEXT;
CREATE INDEX snapshots_by_expiry ON snapshots (expires_at) WHERE expires_at IS NOT NULL AND NOT pinned;

-- Triggers write these, so an event exists exactly if its change does.
CREATE TABLE events (
    sequence    INTEGER PRIMARY KEY,
    type        TEXT NOT NULL,
    sandbox_id  TEXT NOT NULL,
    snapshot_id TEXT,
    status      TEXT,
    at          TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ'))
) STRICT;

CREATE TRIGGER events_are_bounded AFTER INSERT ON events
BEGIN
    DELETE FROM events WHERE sequence <= NEW.sequence - 10000;
END;

-- A sandbox is announced once it runs, since one that fails before that leaves no record.
CREATE TRIGGER sandbox_status AFTER UPDATE ON sandboxes WHEN NEW.status != OLD.status
BEGIN
    INSERT INTO events (type, sandbox_id, status) VALUES ('sandbox.status', NEW.id, NEW.status);
END;

CREATE TRIGGER sandbox_updated AFTER UPDATE ON sandboxes
WHEN NEW.status = OLD.status
    AND (NEW.head_snapshot_id, NEW.status_reason, NEW.cwd, NEW.env, NEW.keep_last,
         NEW.max_age_seconds, NEW.include_named, NEW.include_pinned, NEW.snapshot_every_seconds,
         NEW.idle_stop_seconds)
    IS NOT (OLD.head_snapshot_id, OLD.status_reason, OLD.cwd, OLD.env, OLD.keep_last,
            OLD.max_age_seconds, OLD.include_named, OLD.include_pinned, OLD.snapshot_every_seconds,
            OLD.idle_stop_seconds)
BEGIN
    INSERT INTO events (type, sandbox_id, status) VALUES ('sandbox.updated', NEW.id, NEW.status);
END;

CREATE TRIGGER snapshot_created AFTER INSERT ON snapshots
BEGIN
    INSERT INTO events (type, sandbox_id, snapshot_id) VALUES ('snapshot.created', NEW.sandbox_id, NEW.id);
END;

CREATE TRIGGER snapshot_updated AFTER UPDATE ON snapshots
BEGIN
    INSERT INTO events (type, sandbox_id, snapshot_id) VALUES ('snapshot.updated', NEW.sandbox_id, NEW.id);
END;

CREATE TRIGGER snapshot_deleted AFTER DELETE ON snapshots
BEGIN
    INSERT INTO events (type, sandbox_id, snapshot_id) VALUES ('snapshot.deleted', OLD.sandbox_id, OLD.id);
END;
